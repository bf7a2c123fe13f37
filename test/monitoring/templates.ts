import { parse } from 'yaml';
import { readTemplate } from '../../src/base/package-files.js';

interface Dashboard {
  templating: { list: { type: string; query: string }[] };
  panels: { title: string; targets?: { expr: string; legendFormat?: string }[] }[];
}

interface Rules {
  groups: { rules: { alert: string; expr: string; annotations: Record<string, string> }[] }[];
}

export const ALERTS_FILE = new URL('../../templates/monitoring/alerts.yaml', import.meta.url).pathname;
export const alerts = (parse(readTemplate('monitoring/alerts.yaml')) as Rules).groups.flatMap(({ rules }) => rules);

const { panels, templating } = JSON.parse(readTemplate('monitoring/dashboard.json')) as Dashboard;
export const queries = panels.flatMap(({ title, targets = [] }) => targets.map((target) => ({ title, ...target })));
export const variables = templating.list.filter(({ type }) => type === 'query').map(({ query }) => query);

export const metricsIn = (expr: string) => expr.match(/\b(?:agones|kube_up|process)_\w+/g) ?? [];
