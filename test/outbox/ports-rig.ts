import { createHash, randomUUID } from 'node:crypto'
import { HoldpostError, type OutboxOptions } from 'holdpost'
import { onTestFinished } from 'vitest'
import { readReply } from '../../src/browser/transport.js'
import { openOutbox } from '../../src/outbox/outbox.js'
import type { HostListener, HttpRequest } from '../../src/outbox/ports.js'
import type { TableName } from '../../src/outbox/store/schema.js'
import { ManualClock } from '../../src/testing/memory/clock.js'
import { MemoryDatabase, openMemoryStore } from '../../src/testing/memory/store.js'
import { MemoryTabs } from '../../src/testing/memory/tabs.js'

export const diskFull = () => new HoldpostError('storage_full', 'The disk is full')

/** A memory device that lies open: its tables, its disk's faults, its tabs' messages and the transport's requests. */
export function portsRig(defaults: Partial<OutboxOptions> = {}) {
  const clock = new ManualClock(Date.UTC(2030, 0, 1))
  const tabs = new MemoryTabs()
  const databases = new Map<string, MemoryDatabase>()
  const databaseOf = (name = 'holdpost/test') =>
    databases.get(name) ?? databases.set(name, new MemoryDatabase()).get(name)

  const rig = {
    clock,
    tabs,
    databaseOf,
    requests: [] as HttpRequest[],
    passedThrough: [] as Request[],
    notes: new Map<string, string | undefined>(),
    /** How often a tab has told its host of unsent work. */
    heldWork: 0,
    losesMessages: false,
    /** How far the wall clock is from the timers. */
    wallOffsetMs: 0,
    answer: ((_) => new Response(null, { status: 204 })) as (
      request: HttpRequest,
      signal: AbortSignal,
    ) => Response | Promise<Response>,
    /** Throws to fail a request to the disk. */
    onPut(_table: TableName, _record) {},
    onGet(_table: TableName) {},
    writes: () => rig.requests.filter(({ method }) => method !== 'GET' && method !== 'HEAD'),
    elapse: (durationMs = 0) => clock.advance(durationMs),
    /** The stored records themselves, which a test may damage. */
    records: (table: TableName, name?: string) =>
      [...(databaseOf(name).tables.get(table)?.values() ?? [])].map(({ record }) => record),

    open(options: Partial<OutboxOptions> = {}, role?: 'follower') {
      const tab = { listener: undefined as HostListener, setBlocked(_: boolean) {}, storesClosed: 0 }
      const host = tabs.hostFor(options.name ?? 'test')
      const ports = {
        baseUrl: 'http://localhost/',
        clock: { now: () => clock.now() + rig.wallOffsetMs, after: clock.after.bind(clock) },
        host: {
          ...host,
          join(instanceId, listener) {
            tab.listener = listener
            return host.join(instanceId, listener)
          },
          post: (message) => rig.losesMessages || host.post(message),
          holdsWork: () => rig.heldWork++,
          notes: rig.notes,
        },
        openStore(name, onLost, onBlocked) {
          if (onBlocked && name.startsWith('holdpost/')) tab.setBlocked = onBlocked
          const store = openMemoryStore(databaseOf(name), onLost)
          const watched = (tx) => ({
            ...tx,
            get: async (table, key) => rig.onGet(table) ?? tx.get(table, key),
            put: (table, record) => rig.onPut(table, record) ?? tx.put(table, record),
          })
          return {
            ...store,
            transact: (mode, work) => store.transact(mode, (tx) => work(watched(tx))),
            close() {
              tab.storesClosed++
              store.close()
            },
          }
        },
        hasStore: async (name) => databases.has(name),
        async transport(request, signal) {
          if (!tabs.online) throw new TypeError('The device is offline')
          rig.requests.push(request)
          return readReply(await rig.answer(request, signal), request.streams)
        },
        async passThrough(request) {
          rig.passedThrough.push(request)
          return new Response('passed')
        },
        random: () => 1 - Number.EPSILON,
        uuid: randomUUID,
        hash: async (bytes) => createHash('sha256').update(bytes).digest('hex'),
      }
      const outbox = openOutbox(
        { name: 'test', user: null, covers: ['/'], ...defaults, ...options },
        ports,
        role,
      )
      onTestFinished(() => outbox.close())
      const send = async (method: string, url: string, body?: unknown, more = {}) =>
        (await outbox.submit({ entityId: url, method, url, body, ...more })).operationId
      const listed = async (operationId: string) => (await outbox.list({ operationId }))[0]
      return { outbox, tab, send, listed }
    },
  }
  return rig
}

export const status = (code: number, headers: HeadersInit = {}) =>
  new Response(null, { status: code, headers })
export const json = (value: unknown, code = 200, headers: HeadersInit = {}) =>
  Response.json(value, { status: code, headers })
export const isRead = ({ method }: HttpRequest) => method === 'GET' || method === 'HEAD'

/** An answer that the test gives when it chooses. */
export function later<Value = Response>() {
  let give: (value: Value) => void
  const promise = new Promise<Value>((resolve) => {
    give = resolve
  })
  return { promise, give }
}
