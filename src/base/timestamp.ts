/** RFC 3339 to the second, as Kubernetes and EC2 write times. */
export const timestampOf = (ms: number): string => new Date(ms).toISOString().replace(/\.\d+/, '');
