import type { Outbox } from '../../../src/outbox/api.js'
import type { OutboxOptions } from '../../../src/outbox/options.js'
import { openOutbox } from '../../../src/outbox/outbox.js'
import type { Host, HostListener, Ports } from '../../../src/outbox/ports.js'
import type { Account } from '../checks/facts.js'
import { ENDPOINT, ORIGIN, PROBE } from '../servers/http.js'
import { confirmHook } from '../workload/confirm.js'
import { clone } from './clone.js'
import { type Device, SPREAD_MS } from './device.js'
import { hasKeys, type Scenario } from './scenario.js'
import type { World } from './world.js'

export const OUTBOX_NAME = 'simulation'

/** Whether the app has writes whose user neither it nor the server checks. */
export function lacksProof({ scenario: { signIn, server, forgetsRoute } }: World): boolean {
  return signIn === 'cookie' && (server === 'key' || server === 'plain' || forgetsRoute)
}

/** A page or a service worker with the real outbox in it. Everything reaches it through `run`. */
export class Tab {
  readonly world: World
  readonly account: Account
  readonly device: Device
  readonly name: string
  readonly isWorker: boolean
  /** It does not see a gateway's part of the manifest, and so names no try. */
  readonly isOld: boolean
  readonly signIn: Scenario['signIn']
  readonly outbox: Outbox
  state: 'running' | 'frozen' | 'ended' = 'running'
  isClosing = false
  /** Calls of `readEntity` and `readList` that are under way. */
  openReads = 0
  /** Transactions that have committed, and whose end has yet to reach it. */
  unheardCommits = 0
  listener?: HostListener
  #instanceId?: string
  readonly #deferred: (() => void)[] = []
  readonly #mourners = new Set<() => void>()
  /** When the last message for this tab arrives. Messages keep their order. */
  #inboxAt = 0
  #heldUpUntil = -Infinity

  constructor(world: World, account: Account, name: string, role?: 'follower') {
    this.world = world
    this.account = account
    this.device = account.device
    this.name = name
    this.isWorker = !!role
    const { signIn, gateway } = world.scenario
    this.isOld = !!gateway?.hasOldTabs && world.random.chance(0.4)
    // The app's developer has read `status.problem` by then.
    this.signIn =
      signIn === 'cookie' && world.obstacle.isRemoved && lacksProof(world) ? 'currentUser' : signIn
    this.outbox = openOutbox(this.#options(), this.#ports(), role)
  }

  run(callback: () => void): void {
    if (this.state === 'running') callback()
    else if (this.state === 'frozen') this.#deferred.push(callback)
  }

  after(delayMs: number, callback: () => void): () => void {
    let isOff = false
    const stop = this.world.scheduler.after(delayMs, () => this.run(() => isOff || callback()))
    return () => {
      isOff = true
      stop()
    }
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve))
  }

  freeze(durationMs = this.world.random.duration(500, 90_000)): void {
    if (this.state !== 'running') return
    this.state = 'frozen'
    this.#heldUpUntil = Math.max(this.#heldUpUntil, this.world.scheduler.now + durationMs)
    this.device.upset(durationMs)
    this.world.scheduler.after(durationMs, () => this.#thaw())
  }

  /** Whether what it does now may have been decided long ago, before a freeze or a slow hook. */
  wasHeldUp(): boolean {
    return this.world.scheduler.now - this.#heldUpUntil < SPREAD_MS
  }

  pause(): void {
    this.world.log?.(`${this.name} pauses`)
    this.world.history.pauses.paused(this)
    this.outbox.pause()
  }

  resume(): void {
    this.world.log?.(`${this.name} resumes`)
    this.world.history.pauses.resumed(this)
    this.device.nudge()
    this.outbox.resume()
  }

  flush(): Promise<void> {
    this.device.nudge()
    return this.outbox.flush()
  }

  kill(): void {
    if (this.state === 'ended') return
    this.world.log?.(`${this.name} ends`)
    this.state = 'ended'
    this.device.upset()
    if (this.unheardCommits) this.device.hasUntoldCommit = true
    this.device.tabs = this.device.tabs.filter((tab) => tab !== this)
    for (const mourn of this.#mourners) mourn()
  }

  close(): void {
    this.isClosing = true
    this.device.upset()
    void this.outbox.close().then(() => this.kill())
  }

  /** Each deferred callback is a task of its own, and what arrives meanwhile waits behind them. */
  #thaw(): void {
    if (this.state !== 'frozen') return
    const callback = this.#deferred.shift()
    if (callback) {
      this.world.scheduler.after(0, () => this.#thaw())
      callback()
    } else {
      this.world.log?.(`${this.name} thaws`)
      this.state = 'running'
    }
  }

  /** As a hook or a hash that mostly answers at once. */
  async #inTime<Value>(give: () => Value): Promise<Value> {
    if (this.world.strikes('slow hook', this)) {
      const delayMs = this.world.random.duration(1, 4000)
      this.#heldUpUntil = Math.max(this.#heldUpUntil, this.world.scheduler.now + delayMs)
      await this.sleep(delayMs)
    }
    return give()
  }

  #options(): OutboxOptions {
    const { server, retentionMs, options, confirms, hasProbe } = this.world.scenario
    const { device, signIn } = this
    const headers: OutboxOptions['headers'] = ({ user }) =>
      this.#inTime(() => (signIn === 'token' ? [['authorization', `${user}`]] : [['x-csrf-token', 'any']]))
    return {
      ...options,
      name: OUTBOX_NAME,
      user: signIn === 'none' ? null : this.account.user,
      probe: hasProbe ? PROBE : undefined,
      covers: () => true,
      endpoint: server === 'holdpost' || server === 'gateway' ? ENDPOINT : undefined,
      idempotencyWindowMs: hasKeys(this.world.scenario) ? retentionMs : undefined,
      headers: signIn === 'token' || (signIn === 'cookie' && lacksProof(this.world)) ? headers : undefined,
      currentUser: signIn === 'currentUser' ? () => this.#inTime(() => device.user) : undefined,
      confirm: confirms ? (operation) => confirmHook(this.world, operation) : undefined,
    }
  }

  #ports(): Ports {
    const { random, network } = this.world
    return {
      baseUrl: `${ORIGIN}/`,
      openStore: (name) => this.device.disk(name).connect(this),
      host: this.#host(),
      clock: { now: () => this.device.now(), after: (delayMs, callback) => this.after(delayMs, callback) },
      transport: (request, signal) => network.send(this, request, signal),
      passThrough: () => Promise.reject(new Error('The workload fetches only writes')),
      random: () => random.next(),
      uuid: () => random.uuid(),
      // The client only compares hashes, so the bytes themselves serve, and cost less.
      hash: (bytes) => this.#inTime(() => Buffer.from(bytes).toString('latin1')),
    }
  }

  #host(): Host {
    const { scheduler, random } = this.world
    return {
      join: async (instanceId, listener) => {
        this.#instanceId = instanceId
        this.listener = listener
      },
      leave: () => {
        this.listener = undefined
      },
      post: (message) => {
        for (const tab of this.device.tabs) {
          if (tab === this) continue
          const copy = clone(message)
          tab.#inboxAt = Math.max(tab.#inboxAt, scheduler.now + random.between(0, 6))
          tab.after(tab.#inboxAt - scheduler.now, () => tab.listener?.message(copy))
        }
      },
      whenGone: (instanceId, callback) => {
        let isOff = false
        const mourn = () => this.after(random.between(1, 50), () => isOff || callback())
        const other = this.device.tabs.find((tab) => tab.#instanceId === instanceId)
        if (other) other.#mourners.add(mourn)
        else mourn()
        return () => {
          isOff = true
        }
      },
      seemsOnline: () => this.device.seemsOnline,
      holdsWork() {},
    }
  }
}
