import type { Kind, KubeObject } from '../../base/kube-object.js';

export interface RoleBinding extends KubeObject {
  roleRef: { apiGroup: string; kind: string; name: string };
  subjects?: { kind: string; name: string; namespace?: string }[];
}

export const RBAC_GROUP = 'rbac.authorization.k8s.io';
const apiVersion = `${RBAC_GROUP}/v1`;

export const RoleBinding: Kind<RoleBinding> = {
  apiVersion,
  kind: 'RoleBinding',
  plural: 'rolebindings',
  namespaced: true,
};

export const ClusterRoleBinding: Kind<RoleBinding> = {
  apiVersion,
  kind: 'ClusterRoleBinding',
  plural: 'clusterrolebindings',
  namespaced: false,
};

export const ServiceAccount: Kind = {
  apiVersion: 'v1',
  kind: 'ServiceAccount',
  plural: 'serviceaccounts',
  namespaced: true,
};
