import { baseFrom, conditionOf } from '../../core/bases.js'
import { savedValue } from '../../core/edits.js'
import { demand, demandKnown, HoldpostError, unknownOperation } from '../../core/errors.js'
import { isObject, parseJson, toJson } from '../../core/json.js'
import { attemptOf, isStuck } from '../../core/lanes.js'
import { ignoredFields } from '../../core/read-back.js'
import type { Attempt, OperationRecord, Payload } from '../../core/records.js'
import { isServerId } from '../../core/replies.js'
import { heldBack } from '../../core/reviews.js'
import type { Review } from '../../core/types.js'
import { plainRevision } from '../../protocol/headers.js'
import type { Arrival, Resolution } from '../api.js'
import { needsOf } from '../ledger/dependencies.js'
import { finish } from '../ledger/finish.js'
import type { Ports } from '../ports.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import { effectiveBase, isAnyInDoubt, leavingReview, savesInConflict } from './chains.js'
import type { Frozen } from './freeze.js'
import { insertInPlace } from './insert.js'
import { checkEdit, type Freezer, refreeze } from './refreeze.js'

/** Puts a new operation, with a new key, in the place of one in review. It stands for the saves from `first` on. */
export async function replace(
  tx: Transaction,
  ports: Pick<Ports, 'uuid'>,
  operation: OperationRecord,
  review: Review,
  edited?: Frozen & { keepsBody?: boolean },
  serverFields: string[] = [],
  first?: OperationRecord,
): Promise<string> {
  const { keepsBody, ...changes } = edited ?? {}
  const stored = await tx.operations.payloadOf(operation)
  const isNewBody = !!edited && !keepsBody
  const payload: Payload = isNewBody
    ? { baseValue: stored?.baseValue, body: edited.payload.body }
    : { ...stored }
  const next = { ...operation, key: undefined, ...changes, entityId: operation.entityId, payload }
  if (edited) payload.submitted = undefined
  // The person has seen that it is late.
  if (review.cause === 'expired') next.expiresAt = undefined
  // A mutation's own change no longer describes an edited body.
  if (isNewBody && typeof next.effect === 'object') next.effect = undefined
  // Without their revision it keeps its own, and so can overwrite nothing that was not shown.
  const isConditional = operation.baseRevision !== undefined || operation.follows
  const { theirsRevision } = review
  if (review.reason === 'conflict' && theirsRevision !== undefined && isConditional) {
    const { attempts } = await tx.lanes.get(operation.entityId)
    const isPlain = theirsRevision && Object.values(attempts).some((attempt) => attempt.plainRevision)
    Object.assign(next, conditionOf(baseFrom(isPlain ? plainRevision(theirsRevision) : theirsRevision)))
    // A field of the server's that the write left alone must not count as its edit on the new base.
    const mine = savedValue(next, payload)
    const left = ignoredFields(serverFields, parseJson(stored?.baseValue), mine)
    const own = Object.entries(isObject(mine) ? mine : {}).filter(([name]) => left.includes(name))
    const base = isObject(review.theirs) ? { ...review.theirs, ...Object.fromEntries(own) } : review.theirs
    payload.baseValue = toJson(base ?? undefined, 'theirs')
  } else if (first) {
    // The saves that it was made on end with this answer, so it goes on what they were made on.
    const { baseRevision = next.baseRevision } = first
    Object.assign(next, conditionOf(first), { baseRevision })
    payload.baseValue = (await tx.operations.textPayloadOf(first)).baseValue
  }
  // A person who sends it again has seen that what it depends on failed.
  if (review.cause === 'parent_failed' || review.cause === 'cycle') {
    const { parents } = await needsOf(tx, { ...operation, uses: undefined })
    next.dependsOn = review.cause === 'cycle' || !parents.length ? undefined : parents
  }

  const replacedBy = await insertInPlace(tx, ports, next)
  if (next.key) {
    const lane = await tx.lanes.get(operation.entityId)
    attemptOf(lane, replacedBy).try = lane.attempts[operation.operationId]?.try
  }
  // On another base, any write but a PUT gives a result that holds the other side's edits.
  const isUnseen = isNewBody || (operation.method !== 'PUT' && review.reason === 'conflict')
  const followers = isUnseen ? { edited: true } : { follows: replacedBy }
  const { explanation: conflictReason, inDoubt } = review
  await finish(
    tx,
    operation,
    { outcome: 'replaced', replacedBy, conflictReason, inDoubt, ...followers },
    review,
  )
  return replacedBy
}

const RESOLUTIONS = "A resolution is 'mine', 'theirs', { url, body } or { arrived: true, id }"
const UNREADABLE_ADVICE = "An unreadable operation can only be discarded, with 'theirs'"

interface Asked {
  operation: OperationRecord
  review: Review
  /** The saves before it that the same review stands for. */
  earlier: OperationRecord[]
  isStuck?: boolean
}

function reviewOfStuck(attempt: Attempt): Review {
  if (attempt.inDoubt || attempt.inFlight) {
    const message =
      'It may have taken effect. Cancel it first: that gives a certain answer, or a review that a person can answer'
    throw new HoldpostError('in_doubt', message)
  }
  return heldBack(attempt, 'refused', attempt.lastError)
}

/** An answer names the newest save that it has seen, so later ones are not settled by it. */
async function inReview(tx: Transaction, operationId: string, isEdit: boolean): Promise<Asked> {
  const operation = await tx.operations.get(operationId)
  if (!operation && !(await tx.receipts.get(operationId))) throw unknownOperation(operationId)
  if (operation) {
    const { attempts } = await tx.lanes.get(operation.entityId)
    const own = attempts[operationId]?.review
    if (own) return { operation, review: own, earlier: [] }
    const [first = operation] = await tx.operations.ofLane(operation.entityId, 1)
    const review = attempts[first.operationId]?.review
    const behind = review ? await savesInConflict(tx, first, review) : []
    const at = behind.findIndex((save) => save.operationId === operationId)
    if (review && at >= 0) {
      const inDoubt = isAnyInDoubt(attempts, [first, ...behind.slice(0, at + 1)])
      return { operation, review: { ...review, inDoubt }, earlier: [first, ...behind.slice(0, at)] }
    }
    const attempt = attempts[operationId]
    if (isEdit && attempt && isStuck(attempt))
      return { operation, review: reviewOfStuck(attempt), earlier: [], isStuck: true }
  }
  throw new HoldpostError('not_in_review', `Operation ${operationId} is not in review`)
}

/** The receipt has no revision, so later saves stay on the one that they had, and overwrite nothing unseen. */
async function endAsArrived(tx: Transaction, operationId: string, id: Arrival['id']): Promise<object> {
  const { operation, review } = await inReview(tx, operationId, false)
  demand(review.reason === 'outcome_unknown', `arrived is for outcome_unknown, not ${review.reason}`)
  demand(id === undefined || operation.creates, 'id is for an operation that creates a record')
  // What an upload creates is its URL, which the server named at the start.
  if (operation.creates) id ??= (await tx.lanes.get(operation.entityId)).attempts[operationId]?.progress?.url
  const earlier = id === undefined ? [] : await tx.receipts.latest()
  const { entityId, url } = await finish(tx, operation, {
    outcome: 'committed',
    committedAt: tx.time.wall,
    sentRevision: (await effectiveBase(tx, operation)).revision,
    createdId: id,
    byPerson: true,
  })
  // Two creates on one record would overwrite each other's saves. An id is unique only within its kind, which
  // the entity names if it holds the id, and else the URL.
  const isTaken = earlier.some(
    (other) =>
      `${other.createdId}` === `${id}` &&
      (entityId === operation.entityId ? other.url === url : other.entityId === entityId),
  )
  demand(!isTaken, `Another operation created the id ${id}`)
  return {}
}

export async function resolveReview(
  database: Database,
  freezer: Freezer,
  operationId: string,
  resolution: Resolution,
): Promise<{ operationId?: string }> {
  let edited: Parameters<typeof replace>[4]
  if (resolution !== 'mine' && resolution !== 'theirs') {
    demand(isObject(resolution), RESOLUTIONS)
    if ('arrived' in resolution) {
      const { arrived, id } = resolution
      demandKnown(resolution, ['arrived', 'id'], 'resolve')
      demand(arrived === true, RESOLUTIONS)
      demand(id === undefined || isServerId(id), 'id must be a string or a whole number')
      return database.write((tx) => endAsArrived(tx, operationId, id))
    }
    checkEdit(resolution, 'resolve')
    const keepsBody = resolution.body === undefined
    demand(resolution.url !== undefined || !keepsBody, RESOLUTIONS)
    const [operation, stored] = await database.read(async (tx) => {
      const { operation, review } = await inReview(tx, operationId, true)
      demand(review.reason !== 'unreadable', UNREADABLE_ADVICE)
      return [operation, keepsBody ? await tx.operations.payloadOf(operation) : undefined] as const
    })
    const frozen = await refreeze(freezer, operation, resolution, stored?.body)
    edited = { ...frozen, keepsBody, key: undefined }
  }
  return database.write(async (tx) => {
    const { operation, review, earlier, isStuck } = await inReview(tx, operationId, !!edited)
    // No server has refused it for good, so only the same key keeps a delayed copy from taking effect too.
    if (edited && isStuck) edited.key = operation.key ?? operationId
    const { explanation: conflictReason, response, inDoubt } = review
    if (resolution === 'theirs') {
      const saves = [...earlier, operation]
      await leavingReview(tx, saves, review, async () => {
        for (const save of saves)
          await finish(tx, save, { outcome: 'discarded', conflictReason, response, inDoubt }, review)
      })
      return {}
    }
    demand(review.reason !== 'unreadable', UNREADABLE_ADVICE)
    const replacedBy = await replace(
      tx,
      freezer.ports,
      operation,
      review,
      edited,
      freezer.settings.serverFields,
      earlier[0],
    )
    for (const save of earlier)
      await finish(
        tx,
        save,
        { outcome: 'replaced', replacedBy, conflictReason, inDoubt, edited: true },
        review,
      )
    return { operationId: replacedBy }
  })
}
