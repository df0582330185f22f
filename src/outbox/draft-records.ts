import { demand, HoldpostError, messageOf } from '../core/errors.js'
import type { DraftRecord, DraftVersion } from '../core/records.js'
import type { DraftState } from '../core/types.js'
import { storedName } from './local-ids.js'
import type { Transaction } from './transaction.js'

export function isDirty(draft: DraftRecord | undefined): boolean {
  return !!draft && !draft.clean && draft.submitted?.revision !== draft.revision
}

export function stateOf<Value>(draft: DraftRecord): DraftState<Value> {
  const { entityId, value, revision, baseRevision, baseValue } = draft
  const clashes = draft.clashes.map((clash) => clash.value)
  return {
    entityId,
    value,
    revision,
    baseRevision,
    baseValue,
    dirty: isDirty(draft),
    clashes,
  } as DraftState<Value>
}

export function versionOf({ value, baseRevision, baseValue, follows }: DraftVersion): DraftVersion {
  return { value, baseRevision, baseValue, follows }
}

export function copy<Value>(value: Value): Value {
  demand(value !== undefined, 'A draft needs a value')
  try {
    return structuredClone(value)
  } catch (error) {
    throw new HoldpostError('invalid_input', `The draft cannot be stored: ${messageOf(error)}`, error)
  }
}

/** A draft that is absent or discarded has no value, and keeps counting its revisions. */
export async function readDraft(tx: Transaction, name: string, toWrite?: boolean): Promise<DraftRecord> {
  const entityId = await storedName(tx, name, toWrite)
  const stored = await tx.store.get('drafts', entityId)
  return stored ?? { entityId, value: undefined, revision: 0, line: 0, clean: true, clashes: [] }
}

export function saveDraft(tx: Transaction, draft: DraftRecord): void {
  tx.store.put('drafts', draft)
  tx.entityIds.add(draft.entityId)
}

export function mustExist(draft: DraftRecord): DraftRecord {
  if (draft.value === undefined)
    throw new HoldpostError('no_draft', `${draft.entityId} has no draft: call load or set first`)
  return draft
}

export function edit(draft: DraftRecord, value: unknown, writer?: string): void {
  Object.assign(draft, { value, writer, clean: false, revision: draft.revision + 1 })
}

/** Gives the draft a value with a base of its own, which earlier submits' receipts must not advance. */
export function restart(draft: DraftRecord, version: DraftVersion, writer?: string): void {
  edit(draft, version.value, writer)
  Object.assign(draft, versionOf(version), { line: draft.revision, submitted: undefined })
}
