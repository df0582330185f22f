/** A draft's transitions. A clean draft shows the view, and a dirty one is the person's difference from it. */

import { conditionOf, tokenOf } from './bases.js'
import { copyOfValue } from './copy.js'
import { HoldpostError } from './errors.js'
import { equal, isObject } from './json.js'
import type { Base, DraftRecord, DraftVersion, Lineage, Snapshot, Submitted } from './records.js'
import { beganAfter } from './snapshots.js'
import type { DraftState } from './types.js'
import { baseOf, type Shown } from './view.js'

const SAVES_KEPT = 8

export function isDirty(draft: DraftRecord | undefined): boolean {
  return !!draft && !draft.clean
}

/** The names of this outbox's editors begin with `owner`. */
export function draftStateOf<Value>(draft: DraftRecord, owner: string): DraftState<Value> {
  const { entityId, value, revision, baseValue } = draft
  const clashes = draft.clashes.map((clash) => clash.value)
  const baseRevision = tokenOf(draft)
  const isOwn = (version?: { writer?: string }): boolean => !!version?.writer?.startsWith(owner)
  return {
    entityId,
    // The stored value shares its unchanged parts with the base, which an edit in place must not reach.
    value: value && copyOfValue(value),
    revision,
    baseRevision,
    baseValue,
    dirty: isDirty(draft),
    clashes,
    ...(isOwn(draft.clashes[0]) && !isOwn(draft) && { isFirstClashOwn: true }),
  } as DraftState<Value>
}

export function versionOf(version: DraftVersion): DraftVersion {
  return { value: version.value, baseValue: version.baseValue, ...conditionOf(version) }
}

export function mustExist(draft: DraftRecord): DraftRecord {
  if (draft.value === undefined)
    throw new HoldpostError('no_draft', `${draft.entityId} has no draft: call load or set first`)
  return draft
}

export function emptyDraft(entityId: string): DraftRecord {
  return { entityId, value: undefined, revision: 0, line: 0, clean: true, clashes: [] }
}

/** Its editor never saw a value of the server's, so it can only create. */
export function isBlind({ baseValue, follows }: Base): boolean {
  return baseValue === undefined && !follows
}

function edited(draft: DraftRecord, value: unknown, writer?: string): DraftRecord {
  const clean = draft.shown !== undefined && equal(value, draft.shown)
  return { ...draft, value, writer, clean, revision: draft.revision + 1 }
}

function rangesOf({ branchedFrom = [], line, revision }: Partial<Lineage>): [number, number][] {
  return line === undefined || revision === undefined ? [] : [...branchedFrom, [line, revision]]
}

/** A value stands on the save of the newest revision that it continues, whoever made that save and when. */
export function onItsSave<Version extends Base & Partial<Lineage>>(
  version: Version,
  { saves = [] }: DraftRecord,
): Version {
  const isHeld = ({ revision, clearedIn }: Submitted): boolean =>
    !clearedIn && rangesOf(version).some(([first, last]) => first <= revision && revision <= last)
  const save = saves
    .filter(isHeld)
    .sort((a, b) => a.revision - b.revision)
    .at(-1)
  if (!save || save.number <= (version.saveNumber ?? 0)) return version
  const baseRevision = isBlind(version) ? null : version.baseRevision
  return { ...version, baseRevision, follows: save.operationId, saveNumber: save.number }
}

export function withSave(draft: DraftRecord, save: Submitted): DraftRecord {
  const saves = [...(draft.saves ?? []), { ...save, number: lastSaveNumber(draft) + 1 }]
  return { ...draft, saves: saves.slice(-SAVES_KEPT) }
}

export function lastSaveNumber({ saves }: DraftRecord): number {
  return saves?.at(-1)?.number ?? 0
}

/** Gives the draft a value that does not continue the one before, on a base of its own. */
function restarted(draft: DraftRecord, given: DraftVersion & Partial<Lineage>, writer?: string): DraftRecord {
  const version = onItsSave(given, draft)
  const revision = draft.revision + 1
  const branchedFrom = rangesOf(version).slice(-SAVES_KEPT)
  const lineage = { revision, line: revision, branchedFrom, saveNumber: version.saveNumber }
  const unmarked = { shown: undefined, submitted: undefined, corrects: undefined }
  return { ...draft, ...versionOf(version), ...lineage, ...unmarked, writer, clean: false }
}

/** The view as a draft needs it. Its own last save counts with the very value that was saved. */
export function viewOfDraft(draft: DraftRecord, shown: Shown, snapshot: Snapshot): DraftVersion {
  const { submitted } = draft
  const own = shown.edits.find(({ operationId }) => operationId === submitted?.operationId)
  const isLacking = own?.effect
    ? shown.overlay.includes(own)
    : !(own?.committed && beganAfter(snapshot, own.committed))
  const isLast =
    own && isLacking && !submitted?.isEdited && own.operationId >= (shown.overlay.at(-1)?.operationId ?? '')
  if (isLast && draft.shown !== undefined) return { ...versionOf(draft), value: draft.shown }
  return { value: shown.value, baseValue: shown.value, ...conditionOf(baseOf(shown)) }
}

/** A clean draft follows the view, and a dirty one becomes clean once the view has its value. */
export function draftOnView(draft: DraftRecord, view: DraftVersion): DraftRecord {
  if (equal(draft.value, view.value) || draft.value === view.value) {
    const isSame = draft.clean && draft.shown !== undefined && tokenOf(draft) === tokenOf(view)
    const clashes = draft.clashes.filter(({ isServers }) => !isServers)
    const saveNumber = lastSaveNumber(draft)
    return isSame ? draft : { ...draft, ...view, saveNumber, shown: view.value, clean: true, clashes }
  }
  if (draft.clean) return { ...restarted(draft, view), shown: view.value, clean: true }
  if (!isBlind(draft) || view.value === undefined || !draft.known) return draft
  // It was typed before the server's value came, so the person has to choose.
  // If the save that the view shows has no effect after all, they have seen nothing of the server's.
  const { baseRevision = view.follows ? null : undefined } = view
  const servers = { ...view, baseRevision, isServers: true }
  const clashes = [...draft.clashes.filter(({ isServers }) => !isServers), servers]
  return equal(clashes, draft.clashes) ? draft : { ...draft, clashes }
}

/** What an editor was last given of a draft. */
export type Seen = Base & Lineage

export function seenOf(draft: DraftRecord): Seen {
  const { baseValue, revision, line, branchedFrom, saveNumber } = draft
  return { baseValue, revision, line, branchedFrom, saveNumber, ...conditionOf(draft) }
}

export function draftAfterSet(
  draft: DraftRecord,
  value: unknown,
  writer: string,
  seen: Seen | undefined,
): DraftRecord {
  if (equal(draft.value, value)) return draft
  if (draft.writer === writer || draft.revision === seen?.revision) return edited(draft, value, writer)
  // The stored value changed unseen. Keep it, and keep this text on the base that it was typed on.
  const displaced = isDirty(draft) ? [{ ...seenOf(draft), value: draft.value, writer: draft.writer }] : []
  // An editor that has been shown nothing since goes on with the text that it had.
  const own = draft.clashes.find(
    (clash) => clash.writer === writer && (seen?.revision ?? 0) <= (clash.revision ?? 0),
  )
  const clashes = [...draft.clashes.filter((clash) => clash !== own), ...displaced]
  return restarted({ ...draft, clashes }, { ...(own ?? seen), value }, writer)
}

export function draftAfterUpdate(draft: DraftRecord, patch: unknown, ifRevision?: number): DraftRecord {
  const { value, revision } = mustExist(draft)
  if (ifRevision !== undefined && ifRevision !== revision) {
    throw new HoldpostError('draft_changed', `The draft is at revision ${revision}, not ${ifRevision}`)
  }
  if (typeof patch === 'function') return edited(draft, copyOfValue(patch(copyOfValue(value))))
  return edited(draft, isObject(value) && isObject(patch) ? { ...value, ...patch } : patch)
}

export function draftAfterClash(
  draft: DraftRecord,
  choice: 'mine' | 'theirs' | { value: unknown },
): DraftRecord {
  const [other, ...clashes] = mustExist(draft).clashes
  if (!other) return draft
  const rest = { ...draft, clashes }
  if (choice === 'theirs') {
    // The person has seen the text that was saved since, so the other one is an edit of it.
    const isBehind = (onItsSave(other, draft).saveNumber ?? 0) < (onItsSave(draft, draft).saveNumber ?? 0)
    return isBehind && !other.isServers ? edited(rest, other.value) : restarted(rest, other)
  }
  const value = choice === 'mine' ? draft.value : choice.value
  // The person has now seen the other value, and so may save over what that was made on.
  if (isBlind(draft) && !isBlind(other)) {
    // It still continues its own line, a save of which may be on its way to the store.
    const branchedFrom = [...rangesOf(other), ...(draft.branchedFrom ?? [])]
    const lineage = { ...seenOf(draft), branchedFrom, saveNumber: lastSaveNumber(draft) }
    return restarted(rest, { ...lineage, ...versionOf(onItsSave(other, draft)), value })
  }
  return choice === 'mine' ? rest : edited(rest, value)
}

/** Clean, and so about to show the view. A save that no view shows, such as a message, is not shown again. */
export function draftAfterDiscard(draft: DraftRecord): DraftRecord {
  const submitted = draft.submitted?.isInView ? draft.submitted : undefined
  return { ...draft, clean: true, clashes: [], writer: undefined, submitted, revision: draft.revision + 1 }
}

/** `read` is the draft as it was at the call, and `draft` as it is now. */
export function draftAfterSubmit(
  draft: DraftRecord,
  read: DraftRecord,
  submitted: Submitted,
  base: Base,
  clears: boolean | undefined,
): DraftRecord {
  const isUntouched = draft.revision === read.revision
  if (!clears) {
    const clean = isUntouched || equal(draft.value, read.value)
    const baseRevision = isBlind(base) ? null : base.baseRevision
    return {
      ...draft,
      baseRevision,
      follows: submitted.operationId,
      saveNumber: lastSaveNumber(draft),
      shown: read.value,
      clean,
      submitted,
      corrects: undefined,
    }
  }
  // What was typed since the call is the next message.
  if (!isUntouched) return { ...draft, clean: false, submitted }
  const value = draft.known?.entities[0]?.[1].value
  return { ...draft, value, revision: draft.revision + 1, clean: true, submitted }
}
