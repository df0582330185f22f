import { backoffMs } from '../../core/backoff.js'
import { type HoldpostError, ignore, messageOf } from '../../core/errors.js'
import type { Monitor } from '../events/monitor.js'
import type { Commit, Notifier } from '../events/notifier.js'
import { pruneLedger } from '../ledger/pruning.js'
import type { Ports } from '../ports.js'
import type { Queue } from '../queue/queue.js'
import type { Alarm } from '../store/time.js'
import type { Transaction } from '../store/transaction.js'
import { BatchSize } from './choosing/batch-size.js'
import { type Capacity, type Claimant, claim, type Plan } from './choosing/claim.js'
import { noteRecovery } from './failures.js'
import type { Flight, Outgoing, Verdict } from './flights.js'
import { type Settler, settle, trimReplies } from './judging/settle.js'
import { tellVerdicts } from './judging/verdict-events.js'
import { endLease, RENEW_MS } from './lease.js'
import { deliver } from './sending/deliver.js'
import type { Rewriter } from './sending/rewrite.js'
import type { Courier } from './sending/sending.js'
import type { SharedLink } from './sending/shared-link.js'
import type { Streams } from './sending/streams.js'

type RunnerParts = Claimant &
  Courier &
  Settler & {
    ports: Pick<Ports, 'host'>
    notifier: Notifier
    called: Queue['called']
    rewriter: Rewriter
    monitor: Monitor
    link: SharedLink
    streams: Streams
  }

/** Claims, sends and settles, for as long as there is something that may go. */
export class Runner {
  /** Set while a service worker has no event, and so may be stopped in mid-request. */
  dormant = false
  readonly #parts: RunnerParts
  readonly #flights = new Map<Flight, { controller: AbortController; landed: Promise<void> }>()
  /** Flights whose verdicts the store has refused so far. */
  readonly #unstored = new WeakSet<Flight>()
  readonly #batchSize: BatchSize
  readonly #gone = new Set<string>()
  readonly #resting: (() => void)[] = []
  #state: 'new' | 'idle' | 'looking' | 'closed' = 'new'
  #again = false
  #plan?: Plan
  #failures = 0
  #hasRecovered = false
  /** The ledger is pruned after the opening, after each delivery, and when the person comes back. */
  #owesPruning = true
  #stopTimer?: () => void
  #stopWatching?: () => void

  constructor(parts: RunnerParts) {
    this.#parts = parts
    this.#batchSize = new BatchSize(parts.routes, parts.ports.clock)
    parts.guard.ready.listen(() => this.wake())
    parts.notifier.refreshed.listen(() => this.wake())
    parts.guard.recovered.listen(() => {
      this.#hasRecovered = true
    })
    parts.called.listen((url) => this.#expect(url))
  }

  start(): void {
    if (this.#state === 'new') this.#state = 'idle'
    this.wake()
  }

  wake(): void {
    this.#again = true
    if (this.#state === 'idle') void this.#run()
  }

  /** An idle outbox keeps no timer, so this is when the ledger's age limit is applied. */
  revisit(): void {
    this.#owesPruning = true
    this.wake()
  }

  /** Looks again after a commit, unless the same outbox or the same dead link is still in the way. */
  hear({ sender, pausedBy, counts }: Commit): void {
    const inTheWay = sender === this.#parts.instanceId ? pausedBy[0] : (sender ?? pausedBy[0])
    const waitsFor = this.#plan?.waitsFor
    if (waitsFor ? inTheWay !== waitsFor : pausedBy.length || (counts.queued && !this.#parts.guard.waiting))
      this.wake()
  }

  /** A write is on its way to the disk. If it will need the manifest, the probe travels meanwhile. */
  #expect(url: string): void {
    const { guard, routes, notifier } = this.#parts
    const { paused, needsSignIn } = notifier.status
    const isInTheWay = this.#state === 'new' || paused || needsSignIn || this.#plan?.waitsFor
    if (!isInTheWay && !this.#isHalted() && routes.lacksManifest(url))
      void guard.probe(url, this.#plan?.origins)
  }

  /** Resolves when nothing is in flight and nothing can go now. */
  rested(): Promise<void> {
    return new Promise((resolve) => {
      if (this.#state === 'closed') return resolve()
      this.#resting.push(resolve)
      this.wake()
    })
  }

  /** Lets the request that carries this operation outlast its next time-out. */
  extend(operationId: string): void {
    for (const flight of this.#flights.keys())
      if (flight.items.some(({ operation }) => operation.operationId === operationId)) flight.isAwaited = true
  }

  /** Aborts the request that carries this operation alone, or the answer that streams in for it. */
  abort(operationId: string): void {
    this.#parts.streams.stop(operationId)
    for (const [{ items }, { controller }] of this.#flights) {
      const [item] = items
      if (items.length === 1 && item?.operation.operationId === operationId && item.purpose !== 'cancel')
        controller.abort()
    }
  }

  async close(): Promise<void> {
    const { database, instanceId } = this.#parts
    const wasStarted = this.#state !== 'new'
    this.#state = 'closed'
    this.#stopTimer?.()
    this.#stopWatching?.()
    const letGo = async (tx: Transaction): Promise<void> => {
      tx.meta.pausedBy = tx.meta.pausedBy.filter((owner) => owner !== instanceId)
      if (tx.meta.lease?.owner === instanceId) await endLease(tx)
    }
    if (wasStarted) {
      // A claim that is under way ends first, so that its flights are handed back unsent.
      await database.read(ignore).catch(ignore)
      for (const { controller } of this.#flights.values()) controller.abort()
      await Promise.all([...this.#flights.values()].map(({ landed }) => landed))
      await this.#parts.streams.close()
      await database.write(letGo).catch(ignore)
    }
    this.#rest()
  }

  async #run(): Promise<void> {
    this.#state = 'looking'
    while (this.#again && this.#state === 'looking') {
      this.#again = false
      await this.#look()
    }
    if (this.#state !== 'looking') return
    this.#state = 'idle'
    const isFlying = [...this.#flights.keys()].some((flight) => !this.#unstored.has(flight))
    if (!isFlying && !this.#parts.guard.probing && !this.#plan?.isLeased) this.#rest()
  }

  async #look(): Promise<void> {
    const { database, guard, notifier, settings, ports } = this.#parts
    let looked!: Pick<Transaction, 'time' | 'meta'>
    let plan: Plan
    try {
      plan = await database.write((tx) => {
        looked = tx
        if (this.#hasRecovered) noteRecovery(tx)
        return claim(tx, this.#parts, this.#capacity())
      })
    } catch (error) {
      notifier.report('storage', messageOf(error))
      this.#plan = undefined
      const isFinal = ['outdated', 'closed', 'unsupported'].includes((error as HoldpostError).code)
      if (!isFinal) this.#wakeAfter(backoffMs(++this.#failures, settings.backoff, ports.random()))
      return
    }
    notifier.report('storage')
    this.#failures = 0
    this.#hasRecovered = false
    for (const flight of plan.flights) this.#launch(flight)
    if (this.#state === 'closed') return
    if (plan.more) this.#again = true
    else if (!this.#again) guard.looked()
    if (plan.probe) void guard.probe(plan.probe, plan.origins)
    else if (!this.#isHalted()) void guard.explainSilence(plan.origins)
    this.#watch(plan)
    const { now } = looked.time
    const { clientId, version } = looked.meta
    const wakeAt = Math.min(plan.wakeAt ?? Infinity, this.#flights.size ? now + RENEW_MS : Infinity)
    this.#wakeAfter(wakeAt - now, { at: wakeAt, clientId, version })
    if (this.#owesPruning && !this.#flights.size) {
      this.#owesPruning = false
      void pruneLedger(database, settings.ledger)
    }
  }

  #isHalted(): boolean {
    const { session, notifier, guard } = this.#parts
    const isStopped = this.#state === 'closed' || this.dormant || notifier.pausedHere
    return isStopped || session.isStopped || guard.waiting || guard.probing === 'all'
  }

  #capacity(): Capacity {
    const { settings } = this.#parts
    const flights = [...this.#flights.keys()]
    const uploads = flights.filter((flight) => flight.isUpload).length
    const isLinkFull = flights.filter(({ items }) => items.length > 1).length >= this.#batchSize.atOnce
    return {
      flights,
      slots: this.#isHalted() || isLinkFull ? 0 : settings.concurrency - this.#flights.size,
      uploadSlots: Math.max(1, settings.concurrency - 1) - uploads,
      batchSize: this.#batchSize.current,
      gone: this.#gone,
    }
  }

  #launch(flight: Flight): void {
    const controller = new AbortController()
    if (this.#state === 'closed') controller.abort()
    this.#flights.set(flight, { controller, landed: this.#fly(flight, controller.signal) })
  }

  async #fly(flight: Flight, signal: AbortSignal): Promise<void> {
    const { database, ports } = this.#parts
    const { verdicts, ...passage } = await deliver(this.#parts, flight, signal, this.#batchSize.mayGzip)
    this.#batchSize.learn(flight.items.length, passage)
    if (this.#parts.settings.onEvent) tellVerdicts(this.#parts.monitor, flight, verdicts, ports.clock.now())
    // The flight counts until here, or a claim that is ahead in the line would end its lease.
    const land = (tx: Transaction): Promise<void> => {
      const control = this.#flights.get(flight)
      this.#flights.delete(flight)
      if (control) tx.onRollback(() => this.#flights.set(flight, control))
      return settle(tx, this.#parts, flight, verdicts)
    }
    // A batch reads its lanes itself, which keeps storing two batches from being one long task.
    const onlyLane = flight.items[1] ? undefined : flight.items[0]?.operation.entityId
    // What the server said exists only here, so the flight stays, and nothing is sent again, until it is stored.
    const save = (isRetry?: boolean): Promise<void> =>
      database.write(land, onlyLane).catch((error: HoldpostError) => {
        if (error.code === 'storage_full' && !isRetry) {
          trimReplies(this.#parts, flight, verdicts, true)
          return save(true).finally(() => this.wake())
        }
        this.#unstored.add(flight)
        // By the time that it is stored, a success no longer shows how the server is.
        for (const verdict of verdicts) if (verdict.health === 'served') verdict.health = undefined
        this.wake()
        if (this.#state !== 'closed' && error.code !== 'outdated')
          ports.clock.after(RENEW_MS, () => save().then(() => this.wake()))
      })
    this.#parts.streams.takeOver((flight.items[0] as Outgoing).operation, verdicts[0] as Verdict)
    trimReplies(this.#parts, flight, verdicts)
    const saved = save()
    // The next claim is asked for now, so that it shares the transaction.
    this.#owesPruning = true
    this.wake()
    await saved
  }

  #watch(plan: Plan): void {
    const { waitsFor } = plan
    const isSame = waitsFor === this.#plan?.waitsFor
    this.#plan = { ...plan, flights: [] }
    if (isSame) return
    this.#stopWatching?.()
    this.#gone.clear()
    if (!waitsFor) return
    this.#stopWatching = this.#parts.ports.host.whenGone(waitsFor, () => {
      this.#gone.add(waitsFor)
      this.wake()
    })
  }

  #wakeAfter(delayMs: number, alarm?: Alarm): void {
    this.#stopTimer?.()
    if (delayMs === Infinity || this.#state === 'closed') return
    this.#stopTimer = this.#parts.ports.clock.after(delayMs, () => {
      if (alarm) this.#parts.database.alarm = alarm
      this.wake()
    })
  }

  #rest(): void {
    for (const resolve of this.#resting.splice(0)) resolve()
  }
}
