import type { Monitor } from '../../events/monitor.js'
import type { VerdictEvent } from '../../options.js'
import type { Flight, Outgoing, Verdict } from '../flights.js'

export function tellVerdicts(monitor: Monitor, flight: Flight, verdicts: Verdict[], now: number): void {
  for (const [index, verdict] of verdicts.entries()) {
    const summary = summaryOf(verdict)
    const { operation } = flight.items[index] as Outgoing
    if (summary)
      monitor.verdict(operation, {
        ...summary,
        status: verdict.status,
        durationMs: now - flight.claimedAtWall,
      })
  }
}

/** Nothing for an operation that did not get its turn. */
function summaryOf(verdict: Verdict): Pick<VerdictEvent, 'verdict' | 'cause'> | undefined {
  if ('ending' in verdict) return { verdict: verdict.ending.outcome }
  if ('review' in verdict) return { verdict: 'review', cause: verdict.review.cause }
  if ('merged' in verdict) return { verdict: 'merged' }
  if (verdict.error) return { verdict: 'retry', cause: verdict.failure }
}
