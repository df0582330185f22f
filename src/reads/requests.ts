import { demand, HoldpostError, messageOf } from '../core/errors.js'
import { localIdsIn, mapUrl } from '../core/ids.js'
import { parseJson } from '../core/json.js'
import { explain, isGone, isSuccess } from '../core/replies.js'
import type { Reply } from '../core/types.js'
import type { OutboxExtension } from '../outbox/extension.js'
import type { LoadContext } from '../outbox/guard/reading.js'
import { WrongUser } from '../outbox/guard/session.js'
import { ownLocalIds, storedName } from '../outbox/ledger/local-ids.js'
import type { Awaitable } from '../outbox/options.js'
import { httpUrl } from '../outbox/settings.js'
import type { Transaction } from '../outbox/store/transaction.js'
import type { KeptRead } from './keys.js'

export interface ReadOptions {
  /** Answers a GET with JSON. It may hold local ids. */
  url?: string | URL
  /** Tells apart reads that come from `load` and have the same `entityId` or `prefix`. */
  key?: string
  /** Makes no request, and gives what the device knows at once. */
  deviceOnly?: boolean
}

/** How far the outbox had come when a read began. */
export type Began = Pick<KeptRead, 'settles' | 'sends' | 'clientId' | 'readAt' | 'beganBy' | 'at'>

/** The requests of one read. Any failure of theirs is a `read_failed`. */
export interface Turn {
  /** Moves back when the read joins a request that had begun before it. */
  began: Began
  get(url: string): Promise<Reply>
  load<Result>(load: (context: LoadContext) => Awaitable<Result>): Promise<Result>
}

/** Callers share a request for one URL or by one function, unless a receipt has come since it began. */
export class Requests {
  readonly #outbox: OutboxExtension
  readonly #underWay = new Map<unknown, { began: Began; done: Promise<unknown> }>()

  constructor(outbox: OutboxExtension) {
    this.#outbox = outbox
  }

  turn(began: Began): Turn {
    const turn: Turn = {
      began,
      get: (url) => this.#share(turn, url, () => this.#outbox.get(url)),
      load: (load) => this.#share(turn, load, () => this.#outbox.load(load)),
    }
    return turn
  }

  #share<Result>(turn: Turn, what: unknown, start: () => Promise<Result>): Promise<Result> {
    const shared = this.#underWay.get(what)
    if (shared?.began.settles === turn.began.settles) {
      if (shared.began.at < turn.began.at) turn.began = shared.began
      return shared.done as Promise<Result>
    }
    const done: Promise<Result> = start()
      .catch((error) => {
        if (error instanceof HoldpostError && error.code !== 'read_failed') throw error
        const why = error instanceof WrongUser ? 'another user is signed in' : messageOf(error)
        const cause = error instanceof HoldpostError ? error.cause : error
        throw unread(typeof what === 'string' ? what : '', why, cause)
      })
      .finally(() => this.#underWay.get(what)?.done === done && this.#underWay.delete(what))
    this.#underWay.set(what, { began: turn.began, done })
    return done
  }
}

export function unread(url: string, why: string, cause?: unknown): HoldpostError {
  return new HoldpostError('read_failed', `${url || 'It'} could not be read: ${why}`, cause)
}

export function statusError(url: string, reply: Reply): HoldpostError {
  return unread(url, `${reply.status}, ${explain(reply)}`, reply)
}

/** The guard passes these statuses on only as the app's own word. */
export function endsRead(reply: Reply): boolean {
  return (isGone(reply) || reply.status === 403) && !reply.redirected
}

export function jsonIn(reply: Reply, url: string): unknown {
  if (!isSuccess(reply)) throw statusError(url, reply)
  const json = parseJson(reply.body)
  if (json === undefined) throw unread(url, 'its answer is not JSON', reply)
  return json
}

/** The whole URL, or nothing for a `load`. */
export function urlIn(
  { settings }: OutboxExtension,
  { url, load }: ReadOptions & { load?: unknown },
  owner: string,
): string {
  demand(url ? !load : typeof load === 'function', `${owner} needs either url or load`)
  return url ? httpUrl(url, settings.baseUrl, 'url').href : ''
}

/** A name and a URL with the server's ids; and whether any id in them is one that the server has yet to give. */
export async function withServerIds(
  tx: Transaction,
  given: string,
  url: string,
): Promise<{ name: string; url: string; isLocal: boolean }> {
  const name = await storedName(tx, given)
  const own = (await ownLocalIds(tx, localIdsIn(name + url))) ?? []
  const ids = new Map(
    await Promise.all(own.map(async (id) => [id, (await tx.localIds.get(id))?.serverId] as const)),
  )
  return { name, url: mapUrl(url, (id) => ids.get(id)), isLocal: [...ids.values()].includes(undefined) }
}
