type ProcessEvent = 'exit' | 'beforeExit'

const listeners = new Map<ProcessEvent, Set<() => void>>()

/** All outboxes share one listener on `process`, since Node warns of a leak at the eleventh. Gives a way to stop. */
export function onProcess(event: ProcessEvent, listener: () => void): () => void {
  const all = listeners.get(event) ?? new Set()
  if (!listeners.has(event)) {
    listeners.set(event, all)
    process.on(event, () => {
      for (const each of all) each()
    })
  }
  all.add(listener)
  return () => all.delete(listener)
}
