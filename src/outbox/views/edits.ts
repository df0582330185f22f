import { committedEdits, type Edit, editOf, type Mutations } from '../../core/edits.js'
import { mapText } from '../../core/ids.js'
import { isStuck } from '../../core/lanes.js'
import { missingCapability } from '../../core/readiness.js'
import type { OperationRecord, ReceiptRecord } from '../../core/records.js'
import { isRefusal } from '../../core/reviews.js'
import { needsOf } from '../ledger/dependencies.js'
import { effectiveBase } from '../queue/chains.js'
import type { Transaction } from '../store/transaction.js'

/** What these receipts and operations do to a view, in order. */
export async function editsOf(
  tx: Transaction,
  receipts: ReceiptRecord[],
  operations: OperationRecord[],
  mutations: Mutations,
): Promise<Edit[]> {
  const edits = committedEdits(receipts, mutations)
  const queued = new Set(operations.map(({ operationId }) => operationId))
  const addQueued = async (operation: OperationRecord): Promise<void> => {
    const attempt = (await tx.lanes.get(operation.entityId)).attempts[operation.operationId]
    const review = attempt?.review
    if (review?.reason === 'unreadable' || missingCapability(operation)) return
    // A proposal in a conflict must not hide the person's words.
    if (operation.proposal && review?.reason === 'conflict') return
    const payload = { ...(await tx.operations.textPayloadOf(operation)) }
    if (Array.isArray(operation.uses) && typeof payload.body === 'string') {
      const { ids } = await needsOf(tx, operation)
      payload.body = mapText(operation.format, payload.body, (localId) => ids[localId])
    }
    const { revision, awaits, after } = await effectiveBase(tx, operation, queued)
    const unnamed = after && after.committedRevision !== revision ? after.operationId : undefined
    // The network may have sent a copy that took effect, so no refusal shows that data lacks a "+1".
    const isLacked = review && isRefusal(review) && typeof operation.effect !== 'object'
    edits.push({
      ...editOf(operation, payload, mutations),
      sent: isLacked ? undefined : attempt?.first,
      isHeldUp: !!review || isStuck(attempt),
      base: revision,
      madeOn: awaits && queued.has(awaits) ? awaits : unnamed,
    })
  }
  await Promise.all(operations.map(addQueued))
  return edits.sort((a, b) => (a.operationId < b.operationId ? -1 : 1))
}
