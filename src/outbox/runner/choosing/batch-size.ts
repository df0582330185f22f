import { isWithin } from '../../../core/backoff.js'
import type { Routes } from '../../guard/routes.js'
import type { Clock } from '../../ports.js'

// Few enough that storing their receipts is a short task, and that several batches overlap.
const MAX_OPERATIONS = 250
const FIRST_ON_SLOW_LINK = 50
// Smaller batches compress badly, and on a slow link are mostly latency.
const MIN_OPERATIONS = 10
// From this round trip on, browsers class a connection as 3G.
const SLOW_ROUND_TRIP_MS = 270
// A cut loses what is in flight, so this is about what it costs.
const BATCH_MS = 1200
// On a link that holds, a batch may take up to this many times as long.
const MAX_STRETCH = 3
const WITHOUT_GZIP_MS = 300_000

/** What became of a batch's envelope. For a single request it is empty. */
export interface Passage {
  /** It got through, was refused (as with 413), or met a passing fault. */
  envelope?: 'passed' | 'refused' | 'failed'
  tookMs?: number
  /** It was gzipped, and the answer may mean that something on its way cannot read that. */
  blamesGzip?: boolean
}

/** Sizes batches by how long the last ones took, halves them after a failure, and stays below a refused size. */
export class BatchSize {
  readonly #routes: Pick<Routes, 'probeMs' | 'manifest'>
  readonly #clock: Pick<Clock, 'now'>
  #ceiling = MAX_OPERATIONS
  #afterFailure = MAX_OPERATIONS
  /** What a batch should hold, on each kind of link. Until one has come back, only the probe tells of it. */
  readonly #fits = { slow: FIRST_ON_SLOW_LINK, quick: MAX_OPERATIONS }
  /** When the first batch since the last failure left. */
  #heldSince?: number
  #gzipBlamedAt?: number

  constructor(routes: Pick<Routes, 'probeMs' | 'manifest'>, clock: Pick<Clock, 'now'>) {
    this.#routes = routes
    this.#clock = clock
  }

  get current(): number {
    return Math.min(this.#ceiling, this.#afterFailure, this.#fits[this.#link])
  }

  /**
   * Two keep a narrow link full, one sending while the other's answer travels. More only add to a cut's cost. Behind
   * a gateway a third is at the app, which takes its writes one by one.
   */
  get atOnce(): number {
    if (this.#link === 'quick' || this.#fits.slow >= MAX_OPERATIONS) return Infinity
    return this.#routes.manifest?.gateway ? 3 : 2
  }

  get mayGzip(): boolean {
    return !isWithin(this.#gzipBlamedAt, WITHOUT_GZIP_MS, this.#clock.now())
  }

  get #link(): 'slow' | 'quick' {
    return this.#routes.probeMs < SLOW_ROUND_TRIP_MS ? 'quick' : 'slow'
  }

  learn(sent: number, { envelope, tookMs = 0, blamesGzip }: Passage): void {
    if (blamesGzip) this.#gzipBlamedAt = this.#clock.now()
    else if (envelope === 'refused' && sent > 1) this.#ceiling = Math.min(this.#ceiling, sent >> 1)
    if (envelope === 'passed' && sent > 1) this.#measure(sent, Math.max(1, tookMs))
    if (envelope === 'failed') this.#heldSince = undefined
    this.#afterFailure =
      envelope === 'failed' ? Math.max(1, sent >> 1) : Math.min(MAX_OPERATIONS, this.#afterFailure * 2)
  }

  #measure(sent: number, tookMs: number): void {
    const now = this.#clock.now()
    this.#heldSince ??= now - tookMs
    const shortMs = Math.max(BATCH_MS, 1.25 * this.#routes.probeMs)
    const allowedMs = Math.min(Math.max(shortMs, (now - this.#heldSince) / 3), MAX_STRETCH * shortMs)
    const before = this.#fits[this.#link]
    const scaled = (sent * allowedMs) / tookMs
    // A batch that was quick and not full shows no limit.
    const shown = tookMs > allowedMs ? scaled : Math.max(scaled, before)
    // Half of the way, since batches that share a link disturb each other's times.
    const next = Math.round(Math.sqrt(before * shown))
    this.#fits[this.#link] = Math.min(Math.max(MIN_OPERATIONS, next), MAX_OPERATIONS)
  }
}
