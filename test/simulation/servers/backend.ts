import type { Reply } from '../../../src/core/types.js'
import { KEY } from '../../../src/protocol/headers.js'
import { inTransaction } from '../../../src/server/core/store.js'
import { mark } from '../checks/facts.js'
import { EPOCH_MS } from '../world/device.js'
import type { World } from '../world/world.js'
import { App, type AppReply, type Entity } from './app.js'
import { HoldpostServer } from './holdpost.js'
import type { ServerRequest } from './http.js'
import { MemoryReceiptStore } from './memory-store.js'

class StaleRevision extends Error {}

function toReply({ status, headers = {}, json }: AppReply): Reply {
  return { status, headers, body: JSON.stringify(json) ?? '' }
}

/** The app behind the scenario's kind of server. */
export class Backend {
  readonly #world: World
  readonly #store = new MemoryReceiptStore<Entity>()
  readonly #app: App
  readonly #holdpost?: HoldpostServer
  /** What a server that honours keys remembers. A key with no reply is still running. */
  readonly #keys = new Map<string, { at: number; reply?: Reply }>()

  constructor(world: World) {
    this.#world = world
    this.#app = new App(world)
    if (world.scenario.server === 'holdpost')
      this.#holdpost = new HoldpostServer(world, this.#store, this.#app)
    for (let id = 0; id < world.scenario.entities; id++) {
      this.#store.rows.set(`/api/notes/${id}`, this.#app.version({ title: 0 }, 0))
      this.#store.rows.set(`/api/counters/${id}`, this.#app.version({ hits: [] }, 0))
    }
  }

  read(path: string): Entity | undefined {
    return this.#store.rows.get(path)
  }

  /** An edit by somebody who has no outbox. */
  editNote(id: number): Promise<void> {
    const { history, scheduler, log } = this.#world
    const path = `/api/notes/${id}`
    return inTransaction(this.#store, (tx) => {
      const note = this.#app.version(mark(tx.get(path)?.value, history.newMark()), EPOCH_MS + scheduler.now)
      log?.(`server has ${path} ${note.revision} ${JSON.stringify(note.value)}`)
      tx.set(path, note)
    })
  }

  async serve(request: ServerRequest): Promise<Reply> {
    if (this.#holdpost?.takes(request)) return this.#holdpost.serve(request)
    if (request.method === 'HEAD') return toReply({ status: 404 })
    if (!request.user) return toReply({ status: 401 })
    if (request.method === 'GET') {
      const entity = this.read(request.target)
      return toReply(
        entity ? { status: 200, headers: { etag: entity.revision }, json: entity.value } : { status: 404 },
      )
    }
    return this.#world.scenario.server === 'key' ? this.#runOnce(request) : this.#run(request)
  }

  async #runOnce(request: ServerRequest): Promise<Reply> {
    const { scheduler, scenario } = this.#world
    const name = `${request.user} ${request.headers[KEY]}`
    const known = this.#keys.get(name)
    if (known && !known.reply) return toReply({ status: 409, headers: { 'retry-after': '1' } })
    if (known?.reply && scheduler.now - known.at <= scenario.retentionMs) {
      this.#world.count('server: replayed a key')
      return known.reply
    }
    const at = scheduler.now
    this.#keys.set(name, { at })
    const reply = await this.#run(request)
    if (reply.status < 500) this.#keys.set(name, { at, reply })
    else this.#keys.delete(name)
    return reply
  }

  async #run(request: ServerRequest): Promise<Reply> {
    const { tx, commit, rollback } = await this.#store.begin()
    const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = request.headers
    const checkRevision = (current: Entity | undefined) => {
      if (ifMatch ? ifMatch !== current?.revision : ifNoneMatch && current) throw new StaleRevision()
    }
    try {
      const reply = await this.#app.handle(request, { tx, editedAt: 0, checkRevision })
      if (reply.status < 400) await commit()
      return toReply(reply)
    } catch (error) {
      return toReply({ status: error instanceof StaleRevision ? 412 : 500 })
    } finally {
      rollback()
    }
  }
}
