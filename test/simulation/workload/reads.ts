import { type ReadInfo, readEntity, readList, viewList } from '../../../src/index.js'
import type { Value } from '../checks/facts.js'
import { expectList } from '../checks/lists.js'
import { expectView } from '../checks/views.js'
import type { Entity } from '../servers/app.js'
import type { Tab } from '../world/tab.js'

export const LIST = 'items'

/** Server data in the app's own cache. Only `fetchedAt` is by the device's clock. */
interface Cached extends Entity {
  fetchedAt: number
  beganAt: number
}

export interface Shown {
  value: Value
  /** What a save of `value` has to name. */
  baseRevision: string | undefined
  readAt?: number
}

/** The filter of the list of even or of odd titles, or of the one list. */
export const filterOf = (parity?: number) => (item: Value) =>
  parity === undefined || (item.title as number) % 2 === parity

const idOf = (item: Value) => item.id as number

/** How the app in one tab reads: into a cache of its own, or through the outbox. */
export class Reader {
  readonly #tab: Tab
  readonly #cache = new Map<string, Cached>()

  constructor(tab: Tab) {
    this.#tab = tab
  }

  /** From the cache or, at times slowly, from the server. As in a query cache, a later read replaces an earlier. */
  async read(name: string): Promise<Cached> {
    const tab = this.#tab
    const { random, scheduler, isHealed } = tab.world
    const cached = this.#cache.get(name)
    if (cached && !isHealed && (!tab.device.isOnline || random.chance(0.5))) return cached
    const [fetchedAt, beganAt] = [tab.device.now(), scheduler.now]
    const entity = await this.#load(name)
    const other = this.#cache.get(name)
    if (other && other.beganAt > beganAt) return other
    const fresh: Cached = { ...entity, fetchedAt, beganAt }
    this.#cache.set(name, fresh)
    return fresh
  }

  /** Gives nothing if the entity could not be read. */
  async view(entityId: string): Promise<Shown | undefined> {
    const { world, name } = this.#tab
    const shown = await (world.scenario.reads.by === 'app'
      ? this.#viewOwn(entityId)
      : this.#readEntity(entityId))
    world.log?.(`${name} views ${entityId} as ${JSON.stringify(shown)}`)
    return shown
  }

  /** Shows a note's title alone, as a tooltip does. No editor takes it in. */
  async summary(entityId: string): Promise<unknown> {
    const { world, outbox } = this.#tab
    world.count('read: summary')
    if (world.scenario.reads.by !== 'app')
      return this.#counted(readEntity(outbox, { entityId, url: `/api/${entityId}?summary` }))
    const data = await this.read(entityId)
    return outbox.view(entityId, { title: data.value.title }, this.#infoOf(data))
  }

  anyFilter(): number | undefined {
    const { scenario, random } = this.#tab.world
    return scenario.listing === 'filters' ? random.between(0, 1) : undefined
  }

  async list(parity = this.anyFilter()): Promise<Value[] | undefined> {
    const { world, name } = this.#tab
    const rows = await (world.scenario.reads.by === 'url'
      ? this.#readList(parity)
      : this.#viewOwnList(parity))
    world.log?.(`${name} lists ${parity ?? 'all'} ${JSON.stringify(rows)}`)
    world.count(`read: ${world.scenario.listing}`)
    return rows
  }

  async #load(name: string): Promise<Entity> {
    const tab = this.#tab
    const { random, backend, proxy, scenario } = tab.world
    await tab.sleep(random.duration(1, 100))
    const lagMs = scenario.replicaLagMs && random.chance(0.5) ? random.between(0, scenario.replicaLagMs) : 0
    const { entity } = backend.readReplica(`/api/${name}`, lagMs)
    tab.world.log?.(
      `${tab.name} reads ${name} ${entity.revision} ${JSON.stringify(entity.value)}, ${lagMs} ms behind`,
    )
    await tab.sleep(random.duration(1, 2000))
    return { ...entity, revision: proxy.spell(entity.revision) }
  }

  #dateOf({ fetchedAt }: Cached): number | undefined {
    return this.#tab.world.scenario.reads.fetchedAt ? fetchedAt : undefined
  }

  #infoOf(data: Cached): ReadInfo {
    const revision = this.#tab.world.scenario.reads.revision ? data.revision : undefined
    return { revision, fetchedAt: this.#dateOf(data) }
  }

  async #viewOwn(entityId: string): Promise<Shown> {
    const tab = this.#tab
    const data = await this.read(entityId)
    const check = expectView(tab, entityId)
    const view = await tab.outbox.view(entityId, data.value, this.#infoOf(data))
    check(view.value as Value)
    return { value: view.value as Value, baseRevision: view.baseRevision ?? data.revision }
  }

  async #viewOwnList(parity?: number): Promise<Value[]> {
    const tab = this.#tab
    const data = await this.read(LIST)
    const check = expectList(tab, filterOf(parity))
    const items = (data.value.items as Value[]).filter(filterOf(parity))
    const rows = await viewList(tab.outbox, {
      prefix: `${LIST}/`,
      items,
      idOf,
      where: parity === undefined ? undefined : filterOf(parity),
      fetchedAt: this.#dateOf(data),
    })
    const values = rows.map(({ value }) => value as Value)
    check(values)
    return values
  }

  async #readEntity(entityId: string): Promise<Shown | undefined> {
    const tab = this.#tab
    const check = expectView(tab, entityId)
    const ended = tab.world.history.lastKnown.begin(tab, entityId)
    const load = async () => {
      if (!tab.device.isOnline) throw new TypeError('Failed to fetch')
      const { value, revision } = await this.#load(entityId)
      return { value, revision }
    }
    const source = tab.world.scenario.reads.by === 'url' ? { url: `/api/${entityId}` } : { load }
    const view = await this.#counted(readEntity<Value>(tab.outbox, { entityId, ...source }))
    ended(view)
    if (view.source === 'none') return
    check(view.value as Value)
    return { value: view.value as Value, baseRevision: view.baseRevision ?? undefined, readAt: view.readAt }
  }

  async #readList(parity?: number): Promise<Value[] | undefined> {
    const tab = this.#tab
    const { listing } = tab.world.scenario
    const name = LIST + { whole: '', pages: '?after=0', filters: `?parity=${parity}` }[listing]
    const check = expectList(tab, filterOf(parity))
    const ended = tab.world.history.lastKnown.begin(tab, name)
    const list = await this.#counted(
      readList<Value>(tab.outbox, {
        prefix: `${LIST}/`,
        url: `/api/${name}`,
        idOf,
        itemsOf: ({ results }) => results,
        ...(listing === 'pages' && { nextOf: ({ json }) => json.next, pages: 100 }),
        ...(listing === 'filters' && { where: filterOf(parity) }),
      }),
    )
    ended(list)
    if (list.source === 'none') return
    const values = list.rows.map(({ value }) => value as Value)
    check(values)
    return values
  }

  async #counted<Result>(reading: Promise<Result>): Promise<Result> {
    this.#tab.openReads++
    try {
      return await reading
    } finally {
      this.#tab.openReads--
    }
  }
}
