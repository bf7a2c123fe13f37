/** Calls one of the front's own routes, as for a fault or a spot notice. */
export async function tellFront(endpoint: string, method: string, path: string, body?: object) {
  const reply = await fetch(`${endpoint}/_kube-up/${path}`, { method, body: JSON.stringify(body) });
  if (!reply.ok) throw new Error(`The front refused ${method} ${path}: ${await reply.text()}`);
}
