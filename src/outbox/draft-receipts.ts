import { orderOf } from '../core/ids.js'
import { bodyValue } from '../core/json.js'
import type { DraftRecord, OperationRecord, ReceiptRecord } from '../core/records.js'
import type { Review } from '../core/types.js'
import type { Transaction } from './transaction.js'

const OUTGROWN_KEPT = 20

/** Brings a draft up to date with its own operation's receipt. Later typing is never touched. */
export async function advanceDraft(
  tx: Transaction,
  operation: OperationRecord,
  receipt: ReceiptRecord,
  review: Review | undefined,
): Promise<void> {
  const draft = await tx.store.get('drafts', receipt.entityId)
  const origin = operation.draft
  if (!draft || draft.line !== origin?.line) return
  const isLatest = !!draft.submitted && orderOf(draft.submitted.operationId) === orderOf(receipt.operationId)
  const untouched = isLatest && draft.revision === origin.revision
  const sentValue = bodyValue(receipt.format, receipt.body)

  if (receipt.replacedBy) {
    if (isLatest && draft.submitted) draft.submitted.operationId = receipt.replacedBy
  } else if (receipt.outcome !== 'committed') {
    if (isLatest) draft.submitted = undefined
    // The person chose theirs over this very text.
    if (untouched && receipt.outcome === 'discarded' && review?.theirs != null) {
      takeOver(tx, draft, review.theirs, review.theirsRevision ?? draft.baseRevision)
    }
  } else if (!origin.edited) {
    rebase(tx, draft, sentValue ?? draft.baseValue, receipt.committedRevision ?? draft.baseRevision)
    if (isLatest && (receipt.committedRevision || draft.baseRevision === undefined)) draft.follows = undefined
    draft.clean = untouched
  } else if (untouched && sentValue !== undefined) {
    takeOver(tx, draft, sentValue, receipt.committedRevision ?? draft.baseRevision)
  }
  tx.store.put('drafts', draft)
}

function rebase(
  tx: Transaction,
  draft: DraftRecord,
  value: unknown,
  revision: string | null | undefined,
): void {
  const revisions = [...(draft.outgrown?.revisions ?? []), draft.baseRevision]
  draft.outgrown = {
    revisions: revisions.filter((old) => old !== revision).slice(-OUTGROWN_KEPT),
    at: tx.now,
  }
  draft.baseValue = value
  draft.baseRevision = revision
}

/** Gives the draft a value that no editor has shown yet. */
function takeOver(
  tx: Transaction,
  draft: DraftRecord,
  value: unknown,
  revision: string | null | undefined,
): void {
  rebase(tx, draft, value, revision)
  draft.line = ++draft.revision
  Object.assign(draft, { value, clean: true, writer: undefined, follows: undefined, submitted: undefined })
}
