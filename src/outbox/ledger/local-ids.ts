import { isDirty, versionOf } from '../../core/drafts.js'
import { demand } from '../../core/errors.js'
import { localIdsIn } from '../../core/ids.js'
import { emptyLane } from '../../core/lanes.js'
import type { LocalIdRecord, OperationRecord, ReceiptRecord } from '../../core/records.js'
import { explanationOf } from '../../core/reviews.js'
import type { Transaction } from '../store/transaction.js'
import { parentFailure, wakeDependants } from './dependencies.js'

// An id's record lists this many lanes and drafts. Further ones get a record each, or every new one would rewrite them
// all.
const NAMES_IN_RECORD = 4

async function recordOf(tx: Transaction, localId: string): Promise<LocalIdRecord> {
  return (await tx.localIds.get(localId)) ?? { localId, entityIds: [] }
}

/** The name that a lane or draft is stored under. With `toWrite`, it is renamed when its ids are mapped. */
export async function storedName(tx: Transaction, entityId: string, toWrite?: boolean): Promise<string> {
  const unmapped: LocalIdRecord[] = []
  for (const localId of localIdsIn(entityId)) {
    const record = await recordOf(tx, localId)
    if (record.serverId === undefined) unmapped.push(record)
    else entityId = entityId.replace(localId, () => String(record.serverId))
  }
  for (const record of toWrite ? unmapped : []) {
    if (record.entityIds.includes(entityId)) continue
    if (record.entityIds.length < NAMES_IN_RECORD) {
      record.entityIds.push(entityId)
      tx.localIds.put(record)
    } else tx.extras.put(['named', record.localId, entityId], entityId)
  }
  return entityId
}

export async function markIssued(tx: Transaction, localId: string): Promise<void> {
  tx.localIds.put({ ...(await recordOf(tx, localId)), isIssued: true })
}

/** The ids in `found` that this device issued. Text that only looks like a local id is sent as it is. */
export async function ownLocalIds(
  tx: Transaction,
  found: string[],
  unstored?: Set<string>,
): Promise<string[] | undefined> {
  const records = await Promise.all(found.map((localId) => recordOf(tx, localId)))
  const own = records.filter(
    ({ localId, isIssued, creator }) => isIssued || creator || unstored?.has(localId),
  )
  return own.length ? own.map(({ localId }) => localId) : undefined
}

export async function setCreator(
  tx: Transaction,
  localId: string,
  operation: OperationRecord,
): Promise<void> {
  const { failure, ...record } = await recordOf(tx, localId)
  demand(
    !record.creator || (failure && !record.isUnnamed),
    `Another operation already creates ${localId}. Change it with a PUT or PATCH`,
  )
  const isBehindItsUsers =
    operation.entityId.includes(localId) && (await tx.lanes.get(operation.entityId)).size
  demand(!isBehindItsUsers, `The operation that creates ${localId} must be the first of its entity`)
  tx.localIds.put({ ...record, creator: operation.operationId })
  await wakeDependants(tx, localId)
}

/** A POST that names a new id only as its entity is meant to create it, and would wait for itself. */
export async function checkCreates(tx: Transaction, operation: OperationRecord): Promise<void> {
  const { method, entityId, url, format, payload } = operation
  for (const localId of method === 'POST' && format !== 'multipart' ? localIdsIn(entityId) : []) {
    const isUsed = url.includes(localId) || String(payload?.body).includes(localId)
    demand(
      isUsed || !operation.uses?.includes(localId) || (await recordOf(tx, localId)).creator,
      `Nothing creates ${localId}. Does this POST lack creates?`,
    )
  }
}

/** Records how a creator ended, and moves lanes and drafts to the server's spelling. */
export async function settleLocalId(tx: Transaction, localId: string, receipt: ReceiptRecord): Promise<void> {
  const record = await recordOf(tx, localId)
  const { outcome, replacedBy, createdId } = receipt
  if (replacedBy) record.creator = replacedBy
  else if (createdId !== undefined) record.serverId = createdId
  else if (outcome !== 'committed') record.failure = parentFailure(outcome)
  else Object.assign(record, { failure: explanationOf('no_created_id'), isUnnamed: true })
  let renamed = createdId === undefined ? [] : record.entityIds.splice(0)
  if (renamed.length >= NAMES_IN_RECORD) {
    renamed = renamed.concat(await tx.extras.under<string>(['named', localId]))
    tx.extras.delete(['named', localId])
  }
  tx.localIds.put(record)
  await wakeDependants(tx, localId)
  for (const from of renamed) {
    const to = await storedName(tx, from, true)
    if (to === from) continue
    await moveLane(tx, from, to)
    await moveDraft(tx, from, to)
    tx.news.entityIds.add(from).add(to)
    tx.news.renamed.push([from, to])
  }
}

/** Renames a lane. The new name may be in use already, if the app saw the record before the receipt came. */
async function moveLane(tx: Transaction, from: string, to: string): Promise<void> {
  const source = await tx.lanes.get(from)
  if (!source.size) return
  const target = await tx.lanes.get(to)
  for (const operation of await tx.operations.ofLane(from)) tx.operations.move(operation, to)
  // Fields of a later format move too.
  Object.assign(target, { ...source, ...target })
  target.mixed = target.size > 0
  target.size += source.size
  target.turn = source.turn
  if (source.last > target.last) target.last = source.last
  Object.assign(target.attempts, source.attempts)
  Object.assign(source, emptyLane(from))
  tx.lanes.changed(source)
  tx.lanes.reopen(target)
}

async function moveDraft(tx: Transaction, from: string, to: string): Promise<void> {
  const draft = await tx.drafts.get(from)
  if (!draft) return
  const other = await tx.drafts.get(to)
  if (other && isDirty(other)) draft.clashes.push(versionOf(other), ...other.clashes)
  tx.drafts.delete(from)
  tx.drafts.put({ ...draft, entityId: to })
}
