import { backoffMs, isWithin } from '../../core/backoff.js'
import { Emitter } from '../../core/emitter.js'
import { ignore, messageOf } from '../../core/errors.js'
import { type Finding, routeOf } from '../../core/probe.js'
import { isDown, isRedirect, isSuccess, isWebPage } from '../../core/replies.js'
import type { Reply } from '../../core/types.js'
import { originOf } from '../../core/urls.js'
import type { Post } from '../events/messages.js'
import type { Notifier } from '../events/notifier.js'
import type { Ports } from '../ports.js'
import type { Settings } from '../settings.js'
import type { Prober } from './prober.js'
import type { Routes } from './routes.js'
import { WrongUser } from './session.js'

const MAX_PROBE_GAP_MS = 20_000
// A gateway answers 502 during every restart, which is over by then and needs nobody's attention.
const RESTART_PROBES = 5
const RECENT_MS = 1000
const EVERY_ORIGIN = '*'

interface GuardParts {
  settings: Pick<Settings, 'backoff'>
  ports: Pick<Ports, 'clock' | 'host' | 'random'>
  notifier: Notifier
  routes: Routes
  prober: Prober
  post: Post
}

/** Knows whether the link is up, and when a probe must go before a write. */
export class Guard {
  /** A probe has ended or stopped holding the others up, or the next is due. */
  readonly ready = new Emitter()
  /** The link has come back. */
  readonly recovered = new Emitter()
  /** While a probe is under way: whether all writes wait for it, or only those that need one. */
  probing?: 'all' | 'some'
  readonly #parts: GuardParts
  readonly #suspects = new Set<string>()
  /** When each origin last answered anything; and when an origin or a route last showed that writes get through. */
  readonly #heardAt = new Map<string, number>()
  readonly #openAt = new Map<string, number>()
  /** The last probe's finding. It counts until the runner has looked. */
  #fresh?: { scope: string; finding: Finding }
  /** A URL whose request got no reply, for as long as no probe has said why. */
  #unexplained?: string
  #failures = 0
  #wasDown = false
  #hurried = false
  #isClosed = false
  #stopTimer?: () => void

  constructor(parts: GuardParts) {
    this.#parts = parts
  }

  /** A probe has failed, and the next is not due. */
  get waiting(): boolean {
    return !!this.#stopTimer
  }

  /** `unsafe` is for a request that would need a review if the server were down. */
  mustProbe(url: string, unsafe?: boolean): boolean {
    const { routes, ports } = this.#parts
    const origin = originOf(url)
    if (this.#suspects.has(origin) || this.#suspects.has(EVERY_ORIGIN) || routes.lacksManifest(url))
      return true
    const isRecent = (at: number | undefined): boolean => isWithin(at, RECENT_MS, ports.clock.now())
    if (unsafe) return !isRecent(this.#openAt.get(origin)) && !isRecent(this.#openAt.get(routeOf(url)))
    return !ports.host.seemsOnline() && !isRecent(this.#heardAt.get(origin))
  }

  findingFor(url: string): Finding | undefined {
    const fresh = this.#fresh
    return fresh && (fresh.scope === url || fresh.scope === originOf(url)) ? fresh.finding : undefined
  }

  looked(): void {
    this.#fresh = undefined
  }

  heardAt(url: string): number | undefined {
    return this.#heardAt.get(originOf(url))
  }

  /** Takes in what a request met. */
  saw(url: string, reply: Reply | undefined): void {
    const origin = originOf(url)
    if (reply && !isDown(reply)) this.#reached(origin)
    else this.#suspects.add(origin)
    if (reply && isSuccess(reply) && !isRedirect(reply) && !isWebPage(reply)) {
      // A success keeps open what is open, but opens only its own route, which may be one that needs no sign-in.
      const open = [...this.#openAt.keys()].filter((scope) => originOf(scope) === origin)
      for (const scope of [...open, routeOf(url)]) this.#openAt.set(scope, this.#parts.ports.clock.now())
    } else this.#openAt.clear()
    if (!reply) this.#unexplained = url
  }

  /** A read shows the link, but not whether writes get through. No write may follow, so silence is looked into now. */
  sawRead(url: string, reply: Reply | undefined): void {
    if (reply && !isDown(reply)) this.#reached(originOf(url))
    else this.saw(url, undefined)
    if (this.#unexplained || this.#parts.notifier.status.pending) this.ready.emit()
  }

  /** From now on a probe goes before any attempt. */
  doubt(link?: 'offline' | 'unknown'): void {
    this.#suspects.add(EVERY_ORIGIN)
    if (link === 'offline') this.#wasDown = true
    if (link) this.#parts.notifier.update({ link })
  }

  /** This tab or another has heard from a server. */
  noteOnline(): void {
    this.hurry()
    this.#parts.notifier.update({ link: 'online' })
    if (this.#wasDown) this.recovered.emit()
    this.#wasDown = false
  }

  /** Lets the next probe go at once. */
  hurry(): void {
    this.#hurried = true
    if (!this.#stopTimer) return
    this.#stopTimer()
    this.#stopTimer = undefined
    if (!this.#isClosed) this.ready.emit()
  }

  /** Asks an origin for a sign of life. Silence changes nothing. */
  async ping(origin: string): Promise<boolean> {
    const { prober } = this.#parts
    const shows = (finding: Finding): boolean => finding.shows !== 'down'
    const url = `${origin}/`
    // A probe that left earlier can show life, but its failure may be that of a link that has come back.
    const isAlive =
      (await prober.underWay(url)?.then(shows, ignore)) || !!(await prober.ask(url).then(shows, ignore))
    if (isAlive) this.#reached(origin)
    return isAlive
  }

  /** Probes for a write to `url`. The link is down only if its origin and all of `otherOrigins` are. */
  async probe(url: string, otherOrigins: string[] = []): Promise<void> {
    if (this.probing || this.waiting) return
    const { ports, prober, notifier } = this.#parts
    const wasOnline = notifier.status.link === 'online'
    const origin = originOf(url)
    const scope = prober.namedFor(url) ? origin : url
    this.probing = 'all'
    this.#unexplained = undefined
    this.#hurried = false
    // One URL that hangs must not hold the other lanes until it times out.
    const stopTimer = ports.clock.after(RECENT_MS, async () => {
      if (scope !== url || !(await this.ping(origin)) || !this.probing) return
      this.probing = 'some'
      this.ready.emit()
    })
    try {
      const witnesses = otherOrigins.filter((other) => other !== origin)
      if (scope === url && url !== `${origin}/`) witnesses.unshift(origin)
      let finding = await prober.ask(url)
      stopTimer()
      if (finding.shows === 'down' && !(await this.#anyAnswers(witnesses))) this.#goOffline(finding)
      else {
        // The link may have come back only just before the witness answered, or a sign-in come after the probe left.
        if (finding.shows === 'down' ? !wasOnline : finding.shows !== 'up' && this.#hurried)
          finding = await prober.ask(url)
        if (finding.shows !== 'down') this.#reached(origin)
        // A write that is led to another site gets no reply, so tabs that skipped the probe would never learn why.
        if (finding.shows === 'redirect') this.#suspects.add(origin)
        if (finding.shows === 'up') this.#openAt.set(scope === url ? routeOf(url) : scope, ports.clock.now())
        // While anything else answers, a failed probe is the failure of the writes that it was for.
        this.#fresh = { scope, finding }
      }
    } catch (error) {
      stopTimer()
      if (!(error instanceof WrongUser))
        this.#goOffline({ shows: 'down', error: messageOf(error), isMisconfigured: true })
    }
    this.probing = undefined
    this.ready.emit()
  }

  /** Finds out whether the link is why a request got no reply. The next attempt still has a probe of its own. */
  async explainSilence(otherOrigins: string[]): Promise<void> {
    const url = this.#unexplained
    if (!url || this.probing || this.waiting) return
    await this.probe(url, otherOrigins)
    this.#suspects.add(originOf(url))
  }

  close(): void {
    this.#isClosed = true
    this.hurry()
  }

  async #anyAnswers(origins: string[]): Promise<boolean> {
    for (const origin of origins) if (await this.ping(origin)) return true
    return false
  }

  #reached(origin: string): void {
    const { ports, notifier, post } = this.#parts
    const now = ports.clock.now()
    this.#heardAt.set(origin, now)
    for (const [scope, at] of this.#openAt) if (!isWithin(at, RECENT_MS, now)) this.#openAt.delete(scope)
    this.#suspects.delete(origin)
    this.#suspects.delete(EVERY_ORIGIN)
    this.#failures = 0
    if (notifier.status.link !== 'online') post({ link: 'online' })
    this.noteOnline()
    notifier.report('link')
  }

  #goOffline({ error, isMisconfigured, isOutage, retryAfterMs = 0 }: Finding & { shows: 'down' }): void {
    if (this.#isClosed) return
    const { settings, ports, notifier, post } = this.#parts
    if (notifier.status.link !== 'offline') post({ link: 'offline' })
    this.doubt('offline')
    const mayBeRestart = isOutage && this.#failures < RESTART_PROBES
    notifier.report('link', isMisconfigured && !mayBeRestart ? error : undefined)
    const backoff = { ...settings.backoff, maxMs: Math.min(settings.backoff.maxMs, MAX_PROBE_GAP_MS) }
    const delayMs = Math.max(
      backoffMs(++this.#failures, backoff, ports.random()),
      Math.min(retryAfterMs, MAX_PROBE_GAP_MS),
    )
    // A hint that came during this probe speaks of a later link than the one that failed.
    if (this.#hurried) return
    this.#stopTimer = ports.clock.after(delayMs, () => this.hurry(), true)
  }
}
