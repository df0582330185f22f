/** What follows from the end of a write, and needs no question to the person. Every tab does it. */
import { HoldpostError, type Receipt } from 'holdpost'
import { DOCUMENT, IMPORT, TASK } from './entities.js'
import { outbox } from './outbox.js'

/** A search only lets earlier saves go first, and runs without them. An import is nothing without its file. */
async function answerForDependants(): Promise<void> {
  for (const { operationId, entityId, review } of await outbox.list({ needsReview: true })) {
    if (review?.cause !== 'parent_failed') continue
    if (entityId.startsWith(TASK)) await outbox.resolve(operationId, 'mine')
    if (entityId.startsWith(IMPORT)) await outbox.cancel(operationId)
  }
}

async function followReceipt({ entityId, method, outcome, meta }: Receipt): Promise<void> {
  const { upload, draftRevision } = (meta ?? {}) as { upload?: string; draftRevision?: number }
  if (upload && outcome === 'cancelled') await outbox.cancel(upload)
  // A delete may be cancelled or refused, so the typing stays until it commits. Later typing stays for good.
  if (entityId.startsWith(DOCUMENT) && method === 'DELETE' && outcome === 'committed') {
    const draft = outbox.draft(entityId)
    if ((await draft.get())?.revision === draftRevision) await draft.discard()
  }
}

function report(error: unknown): void {
  // Another tab was faster.
  if (!(error instanceof HoldpostError && error.code === 'not_in_review')) reportError(error)
}

export function startFollowUps(): void {
  outbox.subscribe(({ status, receipts, draftsOnly }) => {
    if (status.needsReview > 0 && !draftsOnly) answerForDependants().catch(report)
    for (const receipt of receipts) followReceipt(receipt).catch(report)
  })
}
