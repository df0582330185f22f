import { ignore, messageOf } from '../../core/errors.js'
import { isStuck } from '../../core/lanes.js'
import { remember } from '../../core/memory.js'
import type { OperationRecord } from '../../core/records.js'
import type { OutboxEvent, VerdictEvent } from '../options.js'
import type { Clock } from '../ports.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import type { Notifier } from './notifier.js'

type Described = Pick<OperationRecord, 'operationId' | 'entityId' | 'method' | 'url' | 'version' | 'meta'>
type WithoutDevice<Event> = Event extends unknown
  ? Omit<Event, 'at' | 'deviceId' | 'queueDepth' | 'queueAgeMs'>
  : never

interface MonitorParts {
  settings: Pick<Settings, 'onEvent'>
  clock: Clock
  database: Database
  notifier: Notifier
}

/** Tells the app's `onEvent` what this outbox does. No event holds a body or a query. */
export class Monitor {
  readonly #parts: MonitorParts
  /** The operations that have been told of as stuck or in review. */
  readonly #told = new Map<string, string>()

  constructor(parts: MonitorParts) {
    this.#parts = parts
    const { settings, database, notifier } = parts
    if (!settings.onEvent) return
    let before = notifier.status
    notifier.subscribe(({ status }) => {
      const { link, needsSignIn, problem } = status
      if (link !== before.link) this.#tell({ type: 'link', link })
      if (needsSignIn !== before.needsSignIn) this.#tell({ type: 'sign_in', needsSignIn })
      if (problem && problem !== before.problem) this.#tell({ type: 'problem', problem })
      before = status
    })
    let isFirst = true
    database.commits.listen(({ meta: { counts }, news }) => {
      for (const operation of news.inserted ?? []) this.#tell({ type: 'submit', ...described(operation) })
      for (const receipt of news.receipts) {
        const { outcome, response, operationId } = receipt
        this.#told.delete(operationId)
        const status = response?.status
        this.#tell({ type: 'receipt', ...described(receipt), outcome, status, inDoubt: !!receipt.inDoubt })
      }
      // What was stuck before this page opened is told once more.
      if (counts.stuck || counts.reviews)
        void this.#tellHeldUp(isFirst ? undefined : [...news.entityIds]).catch(ignore)
      isFirst = false
    })
  }

  attempt(operation: Described, retryCount: number): void {
    if (this.#parts.settings.onEvent) this.#tell({ type: 'attempt', ...described(operation), retryCount })
  }

  verdict(operation: Described, verdict: VerdictEvent): void {
    this.#tell({ type: 'verdict', ...described(operation), ...verdict })
  }

  async #tellHeldUp(entityIds: string[] | undefined): Promise<void> {
    if (entityIds && !entityIds.length) return
    const events = await this.#parts.database.read(async (tx) => {
      const lanes = await (entityIds
        ? Promise.all(entityIds.map((id) => tx.lanes.get(id)))
        : tx.lanes.withPrefix(''))
      const found: WithoutDevice<OutboxEvent & { operationId: string }>[] = []
      for (const [operationId, attempt] of lanes.flatMap(({ attempts }) => Object.entries(attempts))) {
        const { review, lacksCreator, failure, retryCount } = attempt
        const type = review ? 'review' : isStuck(attempt) && 'stuck'
        if (!type) this.#told.delete(operationId)
        const operation =
          type && this.#told.get(operationId) !== type && (await tx.operations.get(operationId))
        if (!operation) continue
        const why = lacksCreator
          ? { cause: 'no_creator' as const }
          : { cause: 'no_reply' as const, ...failure }
        found.push(
          review
            ? { type: 'review', ...described(operation), reason: review.reason, cause: review.cause }
            : { type: 'stuck', ...described(operation), ...why, retryCount, createdAt: operation.createdAt },
        )
      }
      return found
    })
    for (const event of events) {
      if (this.#told.get(event.operationId) !== event.type) this.#tell(event)
      remember(this.#told, event.operationId, event.type)
    }
  }

  /** Later, so that a hook that is slow or throws holds nothing up, and the totals are those after the event. */
  async #tell(event: WithoutDevice<OutboxEvent>): Promise<void> {
    const { settings, clock, notifier } = this.#parts
    const at = clock.now()
    await undefined
    const { clientId: deviceId, counts, oldestAt } = notifier.latest ?? {}
    const queue = counts && { queueDepth: counts.queued, queueAgeMs: Math.max(0, at - (oldestAt ?? at)) }
    let problem: string | undefined
    try {
      await settings.onEvent?.({ ...event, at, deviceId, ...queue })
    } catch (error) {
      problem = `The onEvent option failed: ${messageOf(error)}`
    }
    // The hook's own failure is a problem, and so an event that would fail in turn.
    if (event.type !== 'problem') notifier.report('onEvent', problem)
  }
}

function described({ operationId, entityId, method, url, version, meta }: Described): Described {
  return { operationId, entityId, method, url: String(url).split('?')[0] as string, version, meta }
}
