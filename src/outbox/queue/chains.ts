import { baseFrom, besideAfter, tokenOf } from '../../core/bases.js'
import { savedValue } from '../../core/edits.js'
import { applyPatch, isObject, parseJson } from '../../core/json.js'
import { attemptOf } from '../../core/lanes.js'
import { remember } from '../../core/memory.js'
import type { Base, Lane, OperationRecord, ReceiptRecord } from '../../core/records.js'
import type { Review } from '../../core/types.js'
import type { Transaction } from '../store/transaction.js'

/** The lane that `outbox.fetch` uses unless the app maps requests to entities. */
export const FETCH_LANE = 'fetch'

// A longer chain is shown, and settled, in parts.
const MAX_CHAIN = 1000

/** This outbox's last save of each URL on a bare ETag, and on each token. Another on the same base follows it. */
export class LastSaves {
  readonly #last = new Map<string, { base: Base['baseRevision']; operationId: string }>()

  /** Turns the base that an operation names into what it follows, and a revision for when that fails. */
  async place(tx: Transaction, operation: OperationRecord): Promise<void> {
    const { url, operationId, baseRevision: base, uses = [] } = operation
    // A draft keeps its own base.
    if (base === undefined || base === '*' || operation.draft) return
    Object.assign(operation, baseFrom(base))
    const key = operation.baseRevision === base ? url : `${url} ${base}`
    // An agent has not seen what the person saved since it made its proposal.
    const last = operation.proposal ? undefined : this.#last.get(key)
    if (last && (last.base === base || (base && base === (await revisionOfQueued(tx, last.operationId)))))
      operation.follows = last.operationId
    else if (operation.baseRevision === null && operation.method !== 'POST') {
      // A record that did not exist when the edit began goes on the revision that its create gets.
      const localId = uses.find((localId) => url.split('?')[0]?.endsWith(localId))
      operation.follows ??= localId && (await tx.localIds.get(localId))?.creator
    }
    if (operation.proposal) return
    remember(this.#last, key, { base, operationId })
    tx.onRollback(() => (last ? this.#last.set(key, last) : this.#last.delete(key)))
  }
}

/** The revision that a save will go out with, once that is sure. */
async function revisionOfQueued(tx: Transaction, operationId: string): Promise<Base['baseRevision']> {
  const operation = await tx.operations.get(operationId)
  const base = operation && (await effectiveBase(tx, operation))
  return base?.awaits ? undefined : base?.revision
}

type Follower = Pick<OperationRecord, 'baseRevision' | 'follows' | 'beside' | 'method'>

export interface EffectiveBase {
  revision?: string | null
  /** The operation that it follows, when that has no receipt yet. */
  awaits?: string
  /** The one that it follows has committed or was edited: its body is what this edit began from. */
  after?: ReceiptRecord
}

/** The revision that an operation goes out with. It looks past the operations that had no effect. */
export async function effectiveBase(
  tx: Transaction,
  follower: Follower,
  queued?: Set<string>,
): Promise<EffectiveBase> {
  const { follows, method } = follower
  let revision = follower.baseRevision
  const after = follows && !queued?.has(follows) ? await tx.receipts.get(follows) : undefined
  if (after?.outcome === 'committed') {
    if (after.method === 'DELETE' && method === 'PUT') revision = null
    // What a POST gives may be the revision of something that it made.
    else if (after.method !== 'POST' || method !== 'POST') revision = after.committedRevision ?? revision
  } else if (after && (!after.edited || (await endOf(tx, after.operationId))?.outcome === 'cancelled'))
    return effectiveBase(tx, { ...follower, follows: after.follows }, queued)
  if (revision !== null && besideAfter(follower, follows)) revision = tokenOf(follower)
  return { revision, after, awaits: after ? undefined : follows }
}

/** The receipt of an operation or its last replacement: empty while that is queued, and absent once pruned. */
export async function endOf(
  tx: Transaction,
  operationId: string,
): Promise<Partial<ReceiptRecord> | undefined> {
  const receipt = await tx.receipts.get(operationId)
  if (receipt?.replacedBy) return endOf(tx, receipt.replacedBy)
  return receipt ?? ((await tx.operations.get(operationId)) && {})
}

/** The value that an edit began from, as far as one save tells. With that as the base, an undo counts as an edit. */
export function baseValueOf(baseValue: string | undefined, { after }: EffectiveBase): unknown {
  return valueAfter(parseJson(baseValue), after)
}

function valueAfter(before: unknown, save: ReceiptRecord | undefined): unknown {
  const saved = save && savedValue(save, save)
  if (saved === undefined || before === undefined) return before
  if (save?.method === 'PUT') return saved
  return save?.method === 'PATCH' && isObject(saved) ? applyPatch(before, saved, save.isMergePatch) : before
}

/** The same through a chain of patches, as a merge needs it. Gives nothing if the ledger no longer has them all. */
export async function wholeBaseValue(
  tx: Transaction,
  save: Follower,
  baseValue: string | undefined,
  depth = 0,
): Promise<unknown> {
  const { after, awaits } = await effectiveBase(tx, save)
  if (awaits || depth >= MAX_CHAIN) return
  const isPatch = after?.method === 'PATCH'
  return valueAfter(
    isPatch ? await wholeBaseValue(tx, after, baseValue, depth + 1) : parseJson(baseValue),
    after,
  )
}

/** The saves behind a lane's first operation that were each made on top of the one before, while `fits` holds. */
export async function chainBehind(
  tx: Transaction,
  first: OperationRecord,
  fits: (save: OperationRecord) => boolean,
): Promise<OperationRecord[]> {
  const chain: OperationRecord[] = []
  const { attempts, size } = await tx.lanes.get(first.entityId)
  let last = first
  for (const next of size > 1
    ? await tx.operations.ofLane(first.entityId, MAX_CHAIN, `${first.operationId} `)
    : []) {
    const isOnTop = (await effectiveBase(tx, next, new Set([last.operationId]))).awaits === last.operationId
    const attempt = attempts[next.operationId]
    if (isOnTop && fits(next) && !attempt?.review && !attempt?.cancel && !attempt?.inFlight) {
      chain.push(next)
      last = next
    } else if (isOnTop || next.url === last.url) break
  }
  return chain
}

/** The whole-value saves that share the conflict of a lane's first operation. The review is about the last. */
export async function savesInConflict(
  tx: Transaction,
  first: OperationRecord,
  review: Review,
): Promise<OperationRecord[]> {
  const isWhole = (save: OperationRecord): boolean =>
    save.method === 'PUT' && save.url === first.url && !save.creates
  return review.reason === 'conflict' && isWhole(first) ? chainBehind(tx, first, isWhole) : []
}

/** Saves that left in one batch may each have taken effect, whatever the first of them met later. */
export function isAnyInDoubt(attempts: Lane['attempts'], saves: OperationRecord[]): boolean {
  return saves.some(({ operationId }) => {
    const { review, inDoubt } = attempts[operationId] ?? {}
    return review ? review.inDoubt : inDoubt
  })
}

/**
 * Ends saves that share a conflict, and leaves the same review to the next of their chain. Sent again, that
 * one could meet a newer value, which an answer that is on its way would overwrite unseen.
 */
export async function leavingReview(
  tx: Transaction,
  saves: OperationRecord[],
  review: Review | undefined,
  end: () => Promise<unknown>,
): Promise<void> {
  const [first] = saves as [OperationRecord]
  const next = review && (await savesInConflict(tx, first, review))[saves.length - 1]
  await end()
  if (!next) return
  const lane = await tx.lanes.get(first.entityId)
  const attempt = attemptOf(lane, next.operationId)
  attempt.review = { ...review, inDoubt: !!attempt.inDoubt }
  tx.lanes.changed(lane)
}
