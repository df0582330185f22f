import { isWithin } from '../../core/backoff.js'
import { tokenOf } from '../../core/bases.js'
import { copyOfValue } from '../../core/copy.js'
import {
  draftAfterSubmit,
  isBlind,
  lastSaveNumber,
  mustExist,
  onItsSave,
  withSave,
} from '../../core/drafts.js'
import { demand, demandKnown, ignore } from '../../core/errors.js'
import { isPlainObject, toJson } from '../../core/json.js'
import { attemptOf } from '../../core/lanes.js'
import type { Base, DraftRecord, DraftVersion } from '../../core/records.js'
import { reviewFor } from '../../core/reviews.js'
import type { DraftRequest } from '../api.js'
import { endOf } from '../queue/chains.js'
import { type Captured, capture, type Frozen, REQUEST_OPTIONS } from '../queue/freeze.js'
import type { Queue } from '../queue/queue.js'
import type { Settings } from '../settings.js'
import type { Database } from '../store/database.js'
import type { Transaction } from '../store/transaction.js'
import type { Views } from '../views/views.js'
import { onView, readDraft, saveDraft } from './records.js'

/** The same value again this soon is still the same click. */
export const RESEND_AFTER_MS = 2000

export interface SaveParts {
  settings: Settings
  database: Database
  queue: Pick<Queue, 'inOrder' | 'append'>
  views: Pick<Views, 'projectEntity'>
}

/** `stored` rejects if the last `set` has failed. */
export function submitDraft(
  { database, queue, settings, views }: SaveParts,
  name: string,
  stored: Promise<unknown> | undefined,
  given: DraftRequest<never>,
): Promise<{ operationId: string }> {
  demandKnown(given, [...REQUEST_OPTIONS, 'body', 'clear'], "A draft's submit")
  const { body: wrap, clear, ...request } = given
  demand(wrap === undefined || typeof wrap === 'function', "A draft's body must be a function of its value")
  const laterWins = request.onConflict === 'last-write-wins'
  // The value is read in the order of the calls, before later typing. Hashing must wait outside.
  const reading = database.read((tx) => readDraft(tx, name))
  let read: DraftRecord
  const captured = Promise.all([reading, stored]).then(async ([draft]) => {
    read = draft
    if (draft.submitted?.clearedIn === draft.revision) throw new SameClick(draft.submitted.operationId)
    const value = copyOfValue(mustExist(draft).value)
    const body = wrap ? await wrap(value as never) : value
    const { baseRevision } = draft
    const ready = capture(
      {
        ...request,
        entityId: name,
        body,
        baseRevision: isBlind(draft) || draft.follows ? undefined : baseRevision,
      },
      settings,
    )
    if (wrap && body !== value) noteWrapping(ready.operation, body, value)
    return ready
  })
  // A closed queue refuses without looking at it.
  captured.catch(ignore)

  const saving = queue.inOrder(captured, async (tx, frozen) => {
    const draft = await readDraft(tx, name, true)
    const { line, revision } = read
    const { payloadHash } = frozen
    const sinceTheCall = draft.saves?.filter(({ number }) => number > lastSaveNumber(read)) ?? []
    const twin = [draft.submitted, ...sinceTheCall].find(
      (save) => save?.revision === revision && save.payloadHash === payloadHash,
    )
    // Where the later edit wins, the time of a save counts as much as its value.
    const queued = twin && laterWins && (await tx.operations.get(twin.operationId))
    const isLater = queued && !isWithin(queued.createdAt, RESEND_AFTER_MS, tx.time.wall)
    if (twin && !isLater && (await endOf(tx, twin.operationId))) return twin.operationId

    // The value stands on what it held at the call, however far the draft has come since.
    const base = onItsSave(read, draft)
    const isCurrent = draft.line === line && sinceTheCall.every((save) => save.revision <= revision)
    const operationId = await queue.append(tx, operationOf(frozen, base, read, clear, laterWins))
    const clash =
      isBlind(base) && frozen.method !== 'POST' ? base.clashes.find(({ isServers }) => isServers) : undefined
    if (clash && !laterWins) await askAboutClash(tx, draft.entityId, operationId, clash)

    const submitted = { revision, payloadHash, operationId, isInView: !!frozen.effect }
    // Taking the place of a rejected save has changed the stored draft.
    const before = await readDraft(tx, name, true)
    const numbered = withSave(before, { ...submitted, clearedIn: clear ? revision : undefined })
    if (!isCurrent) {
      saveDraft(tx, before, numbered)
      return operationId
    }
    const rest = { ...numbered, clashes: numbered.clashes.filter(({ isServers }) => !(clash && isServers)) }
    const saved = draftAfterSubmit(rest, read, submitted, base, clear)
    saveDraft(tx, before, clear && saved.clean ? await cleared(tx, views, saved) : saved)
    return operationId
  })
  return saving.then(
    (operationId) => ({ operationId }),
    (error) => {
      if (error instanceof SameClick) return { operationId: error.message }
      throw error
    },
  )
}

/** A composer was submitted again before anything new was typed. Its message is the operation's id. */
class SameClick extends Error {}

function operationOf(
  frozen: Frozen,
  base: Base,
  { line, revision, corrects }: DraftRecord,
  clear: boolean | undefined,
  laterWins: boolean,
): Frozen {
  const needsNoCondition = (frozen.method === 'POST' || laterWins) && base.baseValue === undefined
  const condition = isBlind(base) ? null : base.baseRevision
  return {
    ...frozen,
    baseRevision:
      frozen.baseRevision !== undefined && base.baseRevision === undefined
        ? frozen.baseRevision
        : needsNoCondition
          ? undefined
          : condition,
    follows: clear ? undefined : base.follows,
    beside: base.beside,
    payload: { ...frozen.payload, baseValue: jsonIfPossible(base.baseValue) },
    draft: clear ? undefined : { line, revision, corrects },
  }
}

/** Views and merges need the value, not what the API wants around it. */
function noteWrapping(operation: Captured['operation'], body: unknown, value: unknown): void {
  const key = isPlainObject(body) ? Object.keys(body).find((key) => body[key] === value) : undefined
  operation.wrapped = key || true
  if (!key) operation.payload.input = jsonIfPossible(value)
}

// A draft that is sent as a form may hold files.
function jsonIfPossible(value: unknown): string | undefined {
  try {
    return toJson(value, 'value')
  } catch {
    return undefined
  }
}

/** A server that ignores conditions would let it overwrite, so it goes to review without being sent. */
async function askAboutClash(
  tx: Transaction,
  entityId: string,
  operationId: string,
  clash: DraftVersion,
): Promise<void> {
  const lane = await tx.lanes.get(entityId)
  const theirs = { theirs: clash.value, theirsRevision: tokenOf(clash) }
  attemptOf(lane, operationId).review = { ...reviewFor('conflict', 'changed'), ...theirs }
  tx.lanes.changed(lane)
}

async function cleared(tx: Transaction, views: SaveParts['views'], draft: DraftRecord): Promise<DraftRecord> {
  const { submitted } = draft
  const shown = await onView(tx, views, { ...draft, shown: undefined, submitted: undefined })
  return { ...shown, submitted: submitted && { ...submitted, isEdited: true, clearedIn: shown.revision } }
}
