import type { Reply } from '../../../src/core/types.js'
import { inTransaction } from '../../../src/server/core/store.js'
import type { Value, Version } from '../checks/facts.js'
import { EPOCH_MS } from '../world/device.js'
import { bare } from '../world/proxy.js'
import type { World } from '../world/world.js'
import { App, type AppReply, type Entity } from './app.js'
import { GatewayServer } from './gateway.js'
import { HoldpostServer } from './holdpost.js'
import { isWrite, ORIGIN, PROBE, type ServerRequest } from './http.js'
import { Keys } from './keys.js'
import { MemoryReceiptStore } from './memory-store.js'

const ITEMS = '/api/items'
const PAGE_SIZE = 2

class StaleRevision extends Error {}

function toReply({ status, headers = {}, json }: AppReply): Reply {
  return {
    status,
    headers: { 'content-type': 'application/json', ...headers },
    body: JSON.stringify(json) ?? '',
  }
}

/** The app behind the scenario's kind of server. */
export class Backend {
  readonly keys: Keys
  readonly gateway?: GatewayServer
  readonly #world: World
  readonly #store = new MemoryReceiptStore<Entity>()
  readonly #app: App
  readonly #holdpost?: HoldpostServer

  constructor(world: World) {
    this.#world = world
    this.#app = new App(world)
    this.keys = new Keys(world)
    if (world.scenario.server === 'holdpost')
      this.#holdpost = new HoldpostServer(world, this.#store, this.#app)
    if (world.scenario.gateway) this.gateway = new GatewayServer(world, world.scenario.gateway)
    for (let id = 0; id < world.scenario.entities; id++) {
      const rows = {
        [`notes/${id}`]: { title: 0 },
        [`notes/${id}/labels`]: { title: 0 },
        [`counters/${id}`]: { hits: [] },
        [`tasks/${id}`]: { done: false, labels: { a: 1, b: 1 } },
      }
      for (const [name, value] of Object.entries(rows)) {
        const entity = this.#app.version(value, 0)
        this.#store.rows.set(`/api/${name}`, entity)
        world.history.changed(`/api/${name}`, entity)
      }
    }
  }

  /** An entity or the list of items as it was a while ago, and the latest change that the replica had then. */
  readReplica(path: string, lagMs: number): { entity: Entity; serial: number } {
    const { history, scheduler } = this.#world
    const until = Math.max(0, scheduler.now - lagMs)
    const stateOf = (versions: Version[]) => versions.findLast(({ at }) => at <= until)
    if (path !== ITEMS) return stateOf(history.versions.get(path) ?? []) as Version & { entity: Entity }
    const items: Value[] = []
    let serial = 0
    for (const [itemPath, versions] of history.versions) {
      const state = itemPath.startsWith(ITEMS) ? stateOf(versions) : undefined
      serial = Math.max(serial, state?.serial ?? 0)
      if (state?.entity) items.push({ id: Number(itemPath.slice(ITEMS.length + 1)), ...state.entity.value })
    }
    return { entity: { value: { items }, revision: `"${serial}"`, count: 0, editedAt: 0 }, serial }
  }

  get(target: string): Reply {
    const { pathname: path, searchParams: query } = new URL(target, ORIGIN)
    const ofJob = this.#world.agents?.jobs.read(path)
    if (ofJob) return ofJob
    if (path === ITEMS) return this.#list(query)
    const entity = this.#store.rows.get(path)
    if (!entity) return toReply({ status: 404 })
    const json = query.has('summary') ? { title: entity.value.title } : entity.value
    return toReply({ status: 200, headers: { etag: entity.revision }, json })
  }

  #list(query: URLSearchParams): Reply {
    const [parity, after] = [query.get('parity'), query.get('after')]
    const items = (this.readReplica(ITEMS, 0).entity.value.items as { id: number; title: number }[])
      .filter(({ id, title }) => id > Number(after) && (!parity || title % 2 === Number(parity)))
      .sort((a, b) => a.id - b.id)
    const results = after ? items.slice(0, PAGE_SIZE) : items
    const next = results.length < items.length ? `${ITEMS}?after=${results.at(-1)?.id}` : null
    return toReply({ status: 200, json: { results, next } })
  }

  /** An edit by somebody who has no outbox. It deletes the record if `change` gives nothing. */
  edit(path: string, change: (value: Value) => Value | undefined): Promise<void> {
    const { history, scheduler, log } = this.#world
    return inTransaction(this.#store, (tx) => {
      const before = tx.get(path)
      if (!before) return
      const value = change(before.value)
      const entity = value && this.#app.version(value, EPOCH_MS + scheduler.now, before)
      log?.(`server has ${path} ${entity?.revision} ${JSON.stringify(entity?.value)}`)
      tx.set(path, entity, () => history.changed(path, entity))
    })
  }

  async serve(request: ServerRequest): Promise<Reply> {
    if (this.#holdpost?.takes(request)) return this.#holdpost.serve(request)
    if (this.gateway?.takes(request)) return this.gateway.serve(request)
    return this.gateway?.letsPass() === false ? bare(502) : this.serveApp(request)
  }

  async serveApp(request: ServerRequest): Promise<Reply> {
    const { method, target, user } = request
    if (!target.startsWith('/api/'))
      return { status: 200, headers: { 'content-type': 'text/html' }, body: '' }
    if (!user) return toReply({ status: 401 })
    if (target.startsWith(PROBE)) return toReply({ status: 204 })
    if (!isWrite(request)) return { ...this.get(target), ...(method === 'HEAD' && { body: '' }) }
    return this.keys.honours(method)
      ? this.keys.runOnce(request, () => this.#run(request))
      : this.#run(request)
  }

  async #run(request: ServerRequest): Promise<Reply> {
    const world = this.#world
    const { tx, commit, rollback } = await this.#store.begin()
    const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = request.headers
    const checkRevision = (current: Entity | undefined) => {
      if (ifMatch ? ifMatch !== current?.revision : ifNoneMatch && current) throw new StaleRevision()
    }
    try {
      const reply = await this.#app.handle(request, { tx, editedAt: 0, checkRevision })
      if (reply.status >= 400) return toReply(reply)
      if (world.strikes('handler half fails')) {
        if (world.random.chance(0.5)) await commit()
        return toReply({ status: 207, json: [{ status: 200 }, { status: 500 }] })
      }
      await commit()
      // Behind a key that forgets its failures, no client could keep this from running twice.
      const mayThrow = !this.keys.honours(request.method) || world.scenario.keys.storesFailures
      return toReply(mayThrow && world.strikes('handler throws after its commit') ? { status: 500 } : reply)
    } catch (error) {
      return toReply({ status: error instanceof StaleRevision ? 412 : 500 })
    } finally {
      rollback()
    }
  }
}
