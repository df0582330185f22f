import type { Outbox, OutboxOptions } from '../../../src/outbox/api.js'
import { openOutbox } from '../../../src/outbox/outbox.js'
import type { Host, HostListener, Ports } from '../../../src/outbox/ports.js'
import type { Account } from '../checks/facts.js'
import { ENDPOINT, ORIGIN } from '../servers/http.js'
import { confirmHook } from '../workload/confirm.js'
import { clone } from './clone.js'
import type { Device } from './device.js'
import type { World } from './world.js'

export const OUTBOX_NAME = 'simulation'

/** A page or a service worker with the real outbox in it. Everything reaches it through `run`. */
export class Tab {
  readonly world: World
  readonly account: Account
  readonly device: Device
  readonly name: string
  readonly isWorker: boolean
  readonly outbox: Outbox
  state: 'running' | 'frozen' | 'ended' = 'running'
  isClosing = false
  hasFailedSubmit = false
  /** The marks that a person has been shown in this tab, or has made in it. */
  readonly seen = new Set<string>()
  /** Transactions that have committed, and whose end has yet to reach it. */
  unheardCommits = 0
  listener?: HostListener
  #instanceId?: string
  readonly #deferred: (() => void)[] = []
  readonly #mourners = new Set<() => void>()
  /** When the last message for this tab arrives. Messages keep their order. */
  #inboxAt = 0

  constructor(world: World, account: Account, name: string, role?: 'follower') {
    this.world = world
    this.account = account
    this.device = account.device
    this.name = name
    this.isWorker = !!role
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
    this.world.scheduler.after(durationMs, () => this.#thaw())
  }

  kill(): void {
    if (this.state === 'ended') return
    this.world.log?.(`${this.name} ends`)
    this.state = 'ended'
    if (this.unheardCommits) this.device.hasUntoldCommit = true
    this.device.tabs = this.device.tabs.filter((tab) => tab !== this)
    for (const mourn of this.#mourners) mourn()
  }

  close(): void {
    this.isClosing = true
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
    if (this.world.strikes('slow hook', this)) await this.sleep(this.world.random.duration(1, 4000))
    return give()
  }

  #options(): OutboxOptions {
    const { server, signIn, retentionMs, options, confirms } = this.world.scenario
    const { device } = this
    const reliesOnServer = server === 'holdpost' && !this.world.scenario.forgetsRoute
    const headers: OutboxOptions['headers'] = ({ user }) =>
      this.#inTime(() => (signIn === 'token' ? [['authorization', `${user}`]] : [['x-csrf-token', 'any']]))
    return {
      ...options,
      name: OUTBOX_NAME,
      user: this.account.user,
      endpoint: server === 'holdpost' ? ENDPOINT : undefined,
      idempotencyWindowMs: server === 'key' ? retentionMs : undefined,
      headers: signIn === 'token' || (signIn === 'cookie' && !reliesOnServer) ? headers : undefined,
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
      transport: (request) => network.send(this, request),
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
