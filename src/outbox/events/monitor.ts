import { ignore, messageOf } from '../../core/errors.js'
import { type Heading, headingOf } from '../../core/heading.js'
import { isStuck } from '../../core/lanes.js'
import { remember } from '../../core/memory.js'
import type { Attempt, OperationRecord } from '../../core/records.js'
import type { OutboxEvent, VerdictEvent } from '../options.js'
import type { Clock } from '../ports.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import type { Notifier } from './notifier.js'

/** An event without what `#tell` adds to it. */
type Bare<Event> = Event extends unknown
  ? Omit<Event, keyof Heading | 'at' | 'deviceId' | 'queueDepth' | 'queueAgeMs'>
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
      for (const operation of news.inserted ?? []) this.#tell({ type: 'submit' }, operation)
      for (const receipt of news.receipts) {
        const { outcome, response, inDoubt } = receipt
        this.#told.delete(receipt.operationId)
        this.#tell({ type: 'receipt', outcome, status: response?.status, inDoubt: !!inDoubt }, receipt)
      }
      // What was stuck before this page opened is told once more.
      if ((counts.stuck || counts.reviews) && (isFirst || news.entityIds.size))
        this.#tellHeldUp(isFirst ? undefined : [...news.entityIds]).catch(ignore)
      isFirst = false
    })
  }

  attempt(operation: Heading, retryCount: number): void {
    this.#tell({ type: 'attempt', retryCount }, operation)
  }

  verdict(operation: Heading, verdict: VerdictEvent): void {
    this.#tell({ type: 'verdict', ...verdict }, operation)
  }

  /** Tells of the reviews and stuck operations in these lanes, or in all. */
  async #tellHeldUp(entityIds: string[] | undefined): Promise<void> {
    const found = await this.#parts.database.read(async (tx) => {
      const lanes = await (entityIds
        ? Promise.all(entityIds.map((id) => tx.lanes.get(id)))
        : tx.lanes.withPrefix(''))
      const found: [OperationRecord, Attempt, string][] = []
      for (const [operationId, attempt] of lanes.flatMap(({ attempts }) => Object.entries(attempts))) {
        const type = attempt.review ? 'review' : isStuck(attempt) && 'stuck'
        if (!type) this.#told.delete(operationId)
        const operation =
          type && this.#told.get(operationId) !== type && (await tx.operations.get(operationId))
        if (operation) found.push([operation, attempt, type])
      }
      return found
    })
    for (const [operation, { review, lacksCreator, failure, retryCount }, type] of found) {
      const { operationId, createdAt } = operation
      if (this.#told.get(operationId) === type) continue
      remember(this.#told, operationId, type)
      const why = lacksCreator ? { cause: 'no_creator' as const } : { cause: 'no_reply' as const, ...failure }
      if (review) this.#tell({ type: 'review', reason: review.reason, cause: review.cause }, operation)
      else this.#tell({ type: 'stuck', ...why, retryCount, createdAt }, operation)
    }
  }

  /** Calls `onEvent` a moment later, so that a slow hook holds nothing up, and the totals are those after the event. */
  async #tell(event: Bare<OutboxEvent>, operation?: Heading): Promise<void> {
    const { settings, clock, notifier } = this.#parts
    if (!settings.onEvent) return
    const at = clock.now()
    const heading = operation && { ...headingOf(operation), url: `${operation.url}`.split('?')[0] }
    await undefined
    const { clientId: deviceId, counts, oldestAt = at } = notifier.latest ?? {}
    const queue = counts && { queueDepth: counts.queued, queueAgeMs: Math.max(0, at - oldestAt) }
    let problem: string | undefined
    try {
      await settings.onEvent({ ...event, ...heading, at, deviceId, ...queue } as OutboxEvent)
    } catch (error) {
      problem = `The onEvent option failed: ${messageOf(error)}`
    }
    // The hook's own failure is a problem, and so an event that would fail in turn.
    if (event.type !== 'problem') notifier.report('onEvent', problem)
  }
}
