/** Fits an approved write in with what the person has saved and typed, or asks them. */

import { baseFrom, conditionOf } from '../core/bases.js'
import { lastSaveNumber } from '../core/drafts.js'
import { equal, toJson } from '../core/json.js'
import { attemptOf } from '../core/lanes.js'
import type { DraftRecord, OperationRecord } from '../core/records.js'
import { reviewFor } from '../core/reviews.js'
import type { Review } from '../core/types.js'
import type { Outbox } from '../outbox/api.js'
import { readDraft, saveDraft } from '../outbox/drafts/records.js'
import { extensionOf, type OutboxExtension } from '../outbox/extension.js'
import type { RequestEdit } from '../outbox/options.js'
import { effectiveBase } from '../outbox/queue/chains.js'
import type { Frozen } from '../outbox/queue/freeze.js'
import type { Transaction } from '../outbox/store/transaction.js'
import { bodyGiving, mergeProposed, resultOf } from './proposal-merge.js'
import type { Standing } from './proposal-standing.js'

const OVERLAP = 'You have changed this since it was proposed.'

export interface Approval {
  write: Frozen
  /** The person's own version, if they have to choose between that and the write. */
  yours?: Pick<Review, 'theirs' | 'theirsRevision'>
  /** The unsaved typing with the write's change in it. */
  typed?: unknown
}

export async function editedWrite(
  { refreeze }: Pick<OutboxExtension, 'refreeze'>,
  write: Frozen,
  edit: RequestEdit,
): Promise<Frozen> {
  const edited = await refreeze(write, edit)
  return { ...write, ...edited, payload: { ...write.payload, ...edited.payload } }
}

/**
 * Merges a proposal with the person's changes. It runs before the transaction, which cannot wait for a hash
 * or for `mergeText`.
 */
export async function planApproval(
  extension: OutboxExtension,
  proposed: Frozen,
  { base, saved, savedRevision, saveIds, draft, isOutdated, isDeleted }: Standing,
): Promise<Approval> {
  if (isDeleted && proposed.method === 'DELETE') return { write: proposed }
  const hasSaves = saveIds.length > 0
  const { mergeText } = extension.settings
  const result = resultOf(proposed, base)
  const merged = await mergeProposed([base, result, saved], mergeText)
  const isMerged = result !== undefined && !isDeleted && !equal(merged.value, result)
  const body = isMerged ? bodyGiving(proposed, merged.value) : undefined
  const write = isMerged ? await editedWrite(extension, proposed, { body }) : proposed

  const before = saved ?? draft?.shown ?? draft?.baseValue
  const typed = draft && (await mergeProposed([before, resultOf(write, before), draft.value], mergeText))
  // With no base, a whole value that lacks a field may have dropped it or never have known it.
  const isBlind = hasSaves && base === undefined && proposed.method === 'PUT'
  // A delete, a file or a form cannot take in another's change.
  const isUnread = result === undefined && isOutdated
  if (isDeleted || isBlind || isUnread || merged.overlaps || typed?.overlaps) {
    const yours = { theirs: draft?.value ?? saved ?? null, theirsRevision: savedRevision }
    return { write: { ...write, coalesce: undefined }, yours }
  }
  if (!hasSaves) return { write, typed: typed?.value }
  const baseRevision =
    write.baseRevision === undefined || write.baseRevision === '*' ? write.baseRevision : savedRevision
  const baseValue = base === undefined ? undefined : toJson(saved, 'baseValue')
  return { write: { ...write, baseRevision, payload: { ...write.payload, baseValue } }, typed: typed?.value }
}

/** The rest of an approval, once its write is queued. */
export async function completeApproval(
  tx: Transaction,
  operationId: string,
  { write, yours, typed }: Approval,
  { saved, draft }: Standing,
): Promise<void> {
  // The delete of a record whose create was rejected ends at once.
  const operation = await tx.operations.get(operationId)
  if (!operation) return
  if (yours) {
    const lane = await tx.lanes.get(operation.entityId)
    attemptOf(lane, operationId).review = { ...reviewFor('conflict', 'changed', OVERLAP), ...yours }
    tx.lanes.changed(lane)
  } else if (draft && typed !== undefined)
    await layUnderDraft(tx, draft, { ...operation, payload: write.payload }, saved, typed)
}

/** Gives a draft the write's change. Its next save follows the write only if both began from one state. */
async function layUnderDraft(
  tx: Transaction,
  draft: DraftRecord,
  write: Frozen & Pick<OperationRecord, 'operationId'>,
  saved: unknown,
  value: unknown,
): Promise<void> {
  const began = draft.shown ?? draft.baseValue
  const own = await effectiveBase(tx, { ...conditionOf(draft), method: write.method })
  const other = await effectiveBase(tx, write)
  const isOneState =
    (own.awaits === other.awaits && (!!own.awaits || own.revision === other.revision)) ||
    (write.method === 'PUT' && began !== undefined && equal(began, saved))
  const changed = { ...draft, value, writer: undefined, revision: draft.revision + 1 }
  const shown = resultOf(write, began)
  const onWrite = { follows: write.operationId, baseValue: shown, shown, saveNumber: lastSaveNumber(draft) }
  saveDraft(tx, draft, isOneState ? { ...changed, ...onWrite, clean: equal(value, shown) } : changed)
}

/**
 * Ends the review of an overlap by `resolve`. The person has weighed their unsaved typing too, so the draft
 * takes the answer.
 */
export async function answerOverlap(
  outbox: Outbox,
  operationId: string,
  { theirs, theirsRevision }: Review,
  choice: 'mine' | 'theirs' | RequestEdit,
  resolve: () => Promise<{ operationId?: string }>,
): Promise<void> {
  const extension = extensionOf(outbox)
  const asked = await extension.read(async (tx) => {
    const operation = await tx.operations.get(operationId)
    if (!operation) return
    const write = { ...operation, payload: await tx.operations.textPayloadOf(operation) }
    return { write, draft: await readDraft(tx, operation.entityId) }
  })
  const { operationId: replacedBy } = await resolve()
  if (choice === 'theirs') return
  // What was typed after the question stays as it is, on its old base.
  if (!asked || !replacedBy || asked.draft.clean || !equal(asked.draft.value, theirs)) return
  const { draft } = asked
  const write = choice === 'mine' ? asked.write : await editedWrite(extension, asked.write, choice)
  const began = draft.shown ?? draft.baseValue
  const result = resultOf(write, began)
  if (result === undefined) return
  const typed =
    choice === 'mine'
      ? (await mergeProposed([began, result, theirs], extension.settings.mergeText)).value
      : result
  const queued = { ...write, ...conditionOf(baseFrom(theirsRevision)), operationId: replacedBy }
  await extension.queue.afterEarlier(async (tx) => {
    const current = await readDraft(tx, draft.entityId)
    if (current.revision === draft.revision) await layUnderDraft(tx, current, queued, undefined, typed)
  })
}
