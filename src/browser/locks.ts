/** Each open outbox holds a lock of its own, which shows that it lives. A frozen tab keeps it. */

export function lockOf(instanceId: string): string {
  return `holdpost/${instanceId}`
}

/** The tab or worker of each outbox that is open on this origin, whatever its name. */
export async function outboxClients(): Promise<unknown[]> {
  const { held = [] } = await navigator.locks.query()
  return held.filter(({ name }) => name?.startsWith(lockOf(''))).map(({ clientId }) => clientId)
}

/** Whether no other tab or worker has an outbox open. The lock puts this one on the list. */
export async function isAlone(): Promise<boolean> {
  return new Set(await navigator.locks.request(lockOf(crypto.randomUUID()), outboxClients)).size === 1
}
