import { applyPatch, bodyValue, isMergePatch, isObject, type JsonObject } from '../../core/json.js'
import { park } from '../../core/lanes.js'
import { ignoredFields } from '../../core/read-back.js'
import type { Lane, OperationRecord } from '../../core/records.js'
import type { Review } from '../../core/types.js'
import type { Transaction } from '../store/transaction.js'
import { baseValueOf, effectiveBase, isAnyInDoubt, savesInConflict, wholeBaseValue } from './chains.js'

/** A review as the person meets it. Saves that share a conflict have one review, which is shown on the newest. */
export interface ShownReview {
  review: Review
  /** The save that met the conflict, which is the oldest of them. */
  first: OperationRecord
}

/** A lane's reviews, by the operation that each is shown on. */
export async function reviewsShownIn(tx: Transaction, lane: Lane): Promise<Map<string, ShownReview>> {
  const shown = new Map<string, ShownReview>()
  for (const [operationId, { review }] of Object.entries(lane.attempts)) {
    const first = review && (await tx.operations.get(operationId))
    if (!first) continue
    const isAhead =
      lane.size > 1 && (await tx.operations.ofLane(lane.entityId, 1))[0]?.operationId === operationId
    const saves = [first, ...(isAhead ? await savesInConflict(tx, first, review) : [])]
    const inDoubt = isAnyInDoubt(lane.attempts, saves)
    shown.set((saves.at(-1) ?? first).operationId, { review: { ...review, inDoubt }, first })
  }
  return shown
}

/** Parks a lane, and notes which operations show its reviews, so that a page of other reviews need not read the lane. */
export async function parkInReview(tx: Transaction, lane: Lane): Promise<void> {
  park(lane, 'review')
  if (lane.size > 1) lane.shownOn = [...(await reviewsShownIn(tx, lane)).keys()]
}

/** Adds the values that the person compares. */
export async function withValues(
  tx: Transaction,
  record: OperationRecord,
  { review, first }: ShownReview,
  serverFields: string[],
): Promise<Review> {
  if (review.reason === 'unreadable') return review
  const payload = await tx.operations.textPayloadOf(record)
  const { baseValue } =
    first.operationId === record.operationId ? payload : await tx.operations.textPayloadOf(first)
  const base =
    (await wholeBaseValue(tx, first, baseValue)) ?? baseValueOf(baseValue, await effectiveBase(tx, first))
  const body = bodyValue(record.format, payload.body)
  const { wrapped } = record
  if (wrapped) {
    // An edit of `mine` is sent as it is, so the others take the body's shape where that is known.
    const wrap = (value: unknown): unknown =>
      value == null || wrapped === true ? value : { ...(body as JsonObject), [wrapped]: value }
    return { ...review, base: wrap(base), mine: body, theirs: wrap(review.theirs) }
  }
  // A patch is shown as the value that it gives, so that it can stand beside theirs.
  const target = base ?? review.theirs
  const isPatch = record.method === 'PATCH' && isObject(body) && isObject(target)
  const mine = isPatch ? applyPatch(target, body, isMergePatch(record)) : body
  return { ...review, base, mine, serverFields: ignoredFields(serverFields, base, body) }
}
