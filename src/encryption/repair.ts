/** Takes out altered rows that nothing can stand in for, and brings the totals in line with what is left. */
import { orderOf } from '../core/ids.js'
import { countsOf, emptyLane, holdOf } from '../core/lanes.js'
import type { Attempt, Counts, Lane, Meta, ReceiptRecord } from '../core/records.js'
import { reviewFor } from '../core/reviews.js'
import type { Ports } from '../outbox/ports.js'
import { markersOf } from '../outbox/store/markers.js'
import type { Key, TableName } from '../outbox/store/schema.js'
import { beginTransaction } from '../outbox/store/transaction.js'
import { spareIn } from './damage.js'
import { EVERY_KEY, revealedReadKey } from './keys.js'
import type { Row, Rows } from './rows.js'
import { type Damage, isRecord } from './transaction.js'

export type Sources = Pick<Ports, 'clock' | 'uuid'>

const LOST_ATTEMPTS = reviewFor('outcome_unknown', 'damaged', 'The record of its attempts is damaged.')

export async function repair(rows: Rows, { table, range }: Damage, sources: Sources): Promise<void> {
  const { raw } = rows
  const meta = await metaIn(rows, sources)
  // Another tab may have repaired a row meanwhile, so each is looked at again.
  for (const key of table === 'meta' ? [] : await raw.keys(table, range)) {
    const isNamed = table !== 'reads' || revealedReadKey(rows.dataKey, key) !== undefined
    if (isNamed && (!isRecord(table, { key }) || (await read(rows, table, key)))) continue
    raw.delete(table, key)
    if (table === 'extras' && Array.isArray(key) && key[0] === 'stream')
      await cutStream(rows, meta, `${key[1]}`)
    if (table === 'reads') {
      dropReads(rows, meta)
      break
    }
  }
  await recount(rows, meta)
  meta.version++
  await put(rows, 'meta', meta)
}

async function read<Value>(rows: Rows, table: TableName, key: Key): Promise<Value | undefined> {
  const row = (await rows.raw.get(table, key)) as Row | undefined
  return row && ((await rows.open(table, row, key)) as Value | undefined)
}

async function put(rows: Rows, table: TableName, record: object): Promise<void> {
  await rows.prepare(table, record).store()
}

async function metaIn(rows: Rows, sources: Sources): Promise<Meta> {
  const whole = await read<Meta>(rows, 'meta', 'meta')
  if (whole) return whole
  const { raw } = rows
  const { meta: empty } = await beginTransaction({ ...raw, get: async () => undefined }, [], sources)
  const spare = Object.entries(spareIn('meta', ((await raw.get('meta', 'meta')) ?? {}) as Row))
  const fits = ([name, value]: [string, unknown]): boolean =>
    typeof value === typeof (empty[name as keyof Meta] ?? value)
  const meta: Meta = { ...empty, ...Object.fromEntries(spare.filter(fits)) }
  // A lease that has run out puts whatever was in flight in doubt.
  meta.lease = { owner: '', expiresAt: 0 }
  // The spare counts may be altered too, and what comes must count as later than all that is there.
  for (const key of (await raw.keys('operations', EVERY_KEY)) as [string, string][])
    meta.submits = Math.max(meta.submits, orderOf(key[1]) || 0)
  meta.ledger = { ...empty.ledger }
  for (const key of await raw.keys('receipts', EVERY_KEY)) {
    const {
      position = 0,
      offset = 0,
      bytes = 0,
      sent,
    } = (await read<ReceiptRecord>(rows, 'receipts', key)) ?? {}
    meta.submits = Math.max(meta.submits, orderOf(`${key}`) || 0)
    meta.sends = Math.max(meta.sends, sent?.sendNumber ?? 0)
    meta.settles = Math.max(meta.settles, position)
    meta.settledBytes = Math.max(meta.settledBytes, offset)
    meta.ledger.receipts++
    meta.ledger.bytes += bytes
  }
  dropReads(rows, meta)
  return meta
}

/** Their total size is no longer known, and they can be had again. */
function dropReads({ raw }: Rows, meta: Meta): void {
  raw.delete('reads', EVERY_KEY.from, EVERY_KEY.to)
  meta.readBytes = 0
}

/** An answer with a hole in it would pass for a whole one. */
async function cutStream(rows: Rows, meta: Meta, operationId: string): Promise<void> {
  rows.raw.delete('extras', ['stream', operationId], ['stream', operationId, []])
  delete meta.streams?.[operationId]
  const receipt = await read<ReceiptRecord>(rows, 'receipts', operationId)
  if (receipt?.response)
    await put(rows, 'receipts', { ...receipt, response: { ...receipt.response, stream: 'cut' } })
}

/** Makes a lane for the operations that have none, and counts all lanes again. */
async function recount(rows: Rows, meta: Meta): Promise<void> {
  const { raw } = rows
  const queued = new Map<string, string[]>()
  for (const [entityId, operationId] of (await raw.keys('operations', EVERY_KEY)) as [string, string][]) {
    if (!queued.has(entityId)) queued.set(entityId, [])
    queued.get(entityId)?.push(operationId)
  }
  for (const entityId of await raw.keys('lanes', EVERY_KEY))
    if (!queued.has(entityId as string)) raw.delete('lanes', entityId)
  for (const kind of ['review', 'stuck']) raw.delete('extras', [kind], [kind, []])
  meta.counts = countsOf(emptyLane(''))
  meta.held = {}
  for (const [entityId, operationIds] of queued) {
    const whole = await read<Lane>(rows, 'lanes', entityId)
    const lane = whole ?? laneInDoubt(entityId, operationIds)
    if (!whole) await put(rows, 'lanes', lane)
    for (const [name, count] of Object.entries(countsOf(lane))) meta.counts[name as keyof Counts] += count
    const hold = holdOf(lane)
    if (hold) meta.held[hold] = (meta.held[hold] ?? 0) + 1
    for (const key of markersOf(lane)) await put(rows, 'extras', { key, value: entityId })
  }
}

/** Only its lane knew whether an operation had been sent, so a person is asked about each. */
function laneInDoubt(entityId: string, operationIds: string[]): Lane {
  const attempt = (): Attempt => ({
    first: { sendNumber: 0, at: 0, clockShift: 0 },
    guarantee: 'plain',
    inDoubt: true,
    retryCount: 0,
    review: { ...LOST_ATTEMPTS },
  })
  return {
    ...emptyLane(entityId),
    size: operationIds.length,
    turn: operationIds[0] as string,
    last: operationIds.at(-1) as string,
    state: 'review',
    attempts: Object.fromEntries(operationIds.map((operationId) => [operationId, attempt()])),
  }
}
