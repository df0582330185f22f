import { besideAfter, knownAt } from './bases.js'
import { savedValue } from './edits.js'
import type { DraftRecord, Meta, ReceiptRecord } from './records.js'
import type { Review } from './types.js'

/** Brings a draft up to date with the receipt of one of its saves. Later typing is never touched. */
export function draftAfterReceipt(
  draft: DraftRecord,
  receipt: ReceiptRecord,
  review: Review | undefined,
  counters: Pick<Meta, 'settles' | 'sends'>,
): DraftRecord | undefined {
  const { operationId, replacedBy, outcome, committedRevision } = receipt
  const submitted = draft.submitted?.operationId === operationId ? draft.submitted : undefined
  const standsOnIt = draft.follows === operationId
  if (!submitted && !standsOnIt) return

  if (replacedBy) {
    // The replacement may hold what this draft has not seen: an edit in a review, or another editor's save.
    const isSame = receipt.follows === replacedBy && !receipt.edited
    const follows = standsOnIt && isSame ? replacedBy : draft.follows
    const isEdited = submitted?.isEdited || !isSame
    return {
      ...draft,
      follows,
      submitted: submitted ? { ...submitted, operationId: replacedBy, isEdited } : draft.submitted,
    }
  }
  if (outcome === 'committed') {
    // A POST takes no revision from an earlier POST, so that one stays with its receipt.
    if (!standsOnIt || !committedRevision || receipt.method === 'POST') return
    const baseValue = receipt.effect === 'replace' ? savedValue(receipt, receipt) : draft.shown
    return {
      ...draft,
      baseValue: baseValue ?? draft.baseValue,
      baseRevision: committedRevision,
      follows: undefined,
      beside: besideAfter(draft, operationId),
    }
  }
  const unsaved = { ...draft, shown: undefined, submitted: undefined }
  // A cancelled save's text stays as an edit. A discarded one's goes, as the person chose.
  if (outcome !== 'discarded') return { ...unsaved, clean: draft.clean && outcome === 'superseded' }
  if (review?.theirs === undefined) return unsaved
  const theirs = knownAt(review.theirsRevision, review.theirs ?? undefined)
  const { settles, sends } = counters
  return {
    ...unsaved,
    known: {
      entities: [[draft.entityId, theirs]],
      settles,
      sends,
      readAt: receipt.settledAt,
      beganBy: receipt.endedAt,
      isCounted: true,
    },
  }
}
