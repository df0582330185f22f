/** What the person did next can answer a rejection, so that nobody is asked. */

import { conditionOf } from '../../core/bases.js'
import { localIdsIn } from '../../core/ids.js'
import type { Lane, OperationRecord } from '../../core/records.js'
import { isRefusal } from '../../core/reviews.js'
import type { Review } from '../../core/types.js'
import { finish } from '../ledger/finish.js'
import type { Ports } from '../ports.js'
import type { Transaction } from '../store/transaction.js'
import { chainBehind, effectiveBase, isAnyInDoubt } from './chains.js'
import { insertInPlace, type WholeOperation } from './insert.js'

/** The lane's first operation, if it was rejected and surely had no effect. */
async function rejectedIn(tx: Transaction, lane: Lane): Promise<[OperationRecord, Review] | undefined> {
  if (!Object.values(lane.attempts).some(({ review }) => review?.reason === 'rejected')) return
  const [first] = await tx.operations.ofLane(lane.entityId, 1)
  const review = first && lane.attempts[first.operationId]?.review
  if (review?.reason === 'rejected' && isRefusal(review)) return [first as OperationRecord, review]
}

function isSameRecord(rejected: OperationRecord, save: OperationRecord): boolean {
  if (!save.draft) return false
  if (rejected.effect === 'create' && save.effect === 'replace') return true
  if (save.method !== rejected.method || save.url !== rejected.url) return false
  // Two POSTs may be two messages, unless they create one id or the second was typed over the rejection.
  return (
    save.method !== 'POST' ||
    (!!save.creates && save.creates === rejected.creates) ||
    save.draft.corrects === rejected.operationId
  )
}

/**
 * Lets the newest save of a draft take the place of its rejected save of the same record, and gives the
 * id that it has there. `unstored` is a save that is being submitted.
 */
export async function correctRejected(
  tx: Transaction,
  ports: Pick<Ports, 'uuid'>,
  lane: Lane,
  unstored?: WholeOperation,
): Promise<string | undefined> {
  const [rejected, review] = (await rejectedIn(tx, lane)) ?? []
  if (!rejected?.draft) return
  const between = await chainBehind(
    tx,
    rejected,
    (save) => isSameRecord(rejected, save) && !isAnyInDoubt(lane.attempts, [save]),
  )
  const last = between.at(-1) ?? rejected
  if (
    unstored &&
    !(isSameRecord(rejected, unstored) && (await effectiveBase(tx, unstored)).awaits === last.operationId)
  )
    return
  const newest = unstored ?? between.at(-1)
  const payload = newest && (await tx.operations.payloadOf(newest))
  if (!newest || !payload) return

  const { operationId, method, url, effect, creates, createdAt } = rejected
  const { baseValue } = await tx.operations.textPayloadOf(rejected)
  const dependsOn = [
    ...new Set([
      ...(review?.cause === 'parent_failed' ? [] : (rejected.dependsOn ?? [])),
      ...(newest.dependsOn ?? []),
    ]),
  ]
  const replacedBy = await insertInPlace(tx, ports, {
    ...newest,
    ...{ operationId, method, url, effect, creates, createdAt },
    ...conditionOf(rejected),
    uses: [...new Set([...localIdsIn(url), ...(newest.uses ?? [])])].filter((localId) => localId !== creates),
    dependsOn: dependsOn.length ? dependsOn : undefined,
    payload: { ...payload, baseValue },
  })
  for (const save of [rejected, ...between]) {
    const followers = save === newest ? { follows: replacedBy } : { edited: true }
    await finish(
      tx,
      save,
      { outcome: 'replaced', replacedBy, conflictReason: review?.explanation, ...followers },
      review,
    )
  }
  return replacedBy
}

/** A record that was deleted again before its create was refused leaves nothing to decide. */
export async function dropRejectedIfDeleted(tx: Transaction, lane: Lane): Promise<void> {
  const [rejected, review] = (await rejectedIn(tx, lane)) ?? []
  const localId = rejected?.effect === 'create' && rejected.creates
  if (!rejected || !localId) return
  const [, ...later] = await tx.operations.ofLane(lane.entityId)
  const last = later.findIndex(
    ({ effect, url }) => effect === 'delete' && url.split('?')[0]?.replace(/\/$/, '').endsWith(localId),
  )
  if (last < 0 || isAnyInDoubt(lane.attempts, later)) return
  for (const operation of [rejected, ...later.slice(0, last + 1)])
    await finish(tx, operation, { outcome: 'superseded', conflictReason: review?.explanation }, review)
}

export async function answerRejection(
  tx: Transaction,
  ports: Pick<Ports, 'uuid'>,
  lane: Lane,
): Promise<void> {
  await dropRejectedIfDeleted(tx, lane)
  await correctRejected(tx, ports, lane)
}
