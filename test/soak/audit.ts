import type { Faults } from 'holdpost/testing'
import type { Effect } from '../support/test-app.js'

export const KILLS = Number(process.env.SOAK_KILLS ?? 100)
export const NETWORKS: Faults[] = [
  {},
  {},
  { offline: true },
  { loseReplies: true, times: 3 },
  { repeatRequests: true },
  { delayMs: 50 },
]

/** Compares the server's effects with the operation ids that were acknowledged, by text: `<round>/<writer>/<step>`. */
export function audit(acknowledged: Map<string, string>, effects: Effect[], writers: string[]) {
  const applied = new Set(effects.map((effect) => effect.text))
  const lost = [...acknowledged.keys()].filter((text) => !applied.has(text))
  const doubled = effects.length - applied.size
  const outOfOrder = []
  for (const lane of [...writers, 'shared']) {
    const texts = effects.filter(({ entityId }) => entityId === `counter/${lane}`).map(({ text }) => text)
    // Across writers, ids give the order. Within one, the texts give it without trusting the outbox.
    const ids = texts.flatMap((text) => acknowledged.get(text) ?? [])
    outOfOrder.push(...ids.filter((id, index) => id < ids[index - 1]))
    for (const name of writers) {
      const own = texts.filter((text) => text.includes(name))
      outOfOrder.push(
        ...own.filter((text, index) => own[index - 1]?.localeCompare(text, 'en', { numeric: true }) > 0),
      )
    }
  }
  console.log(
    `${KILLS} kills: ${acknowledged.size} acknowledged, ${effects.length} applied; ` +
      `${lost.length} lost, ${doubled} doubled, ${outOfOrder.length} out of order`,
  )
  return { lost, doubled, outOfOrder }
}
