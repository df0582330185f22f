import { isWithin } from '../../core/backoff.js'
import { knownAt } from '../../core/bases.js'
import { copyOfValue } from '../../core/copy.js'
import {
  draftAfterClash,
  draftAfterDiscard,
  draftAfterSet,
  draftAfterUpdate,
  draftStateOf,
  type Seen,
  seenOf,
} from '../../core/drafts.js'
import { demandKnown, ignore } from '../../core/errors.js'
import { equal } from '../../core/json.js'
import { remember } from '../../core/memory.js'
import type { DraftRecord, Known } from '../../core/records.js'
import { snapshotOfAppData } from '../../core/snapshots.js'
import type { DraftState } from '../../core/types.js'
import type { Draft } from '../api.js'
import { storedName } from '../ledger/local-ids.js'
import type { Awaitable } from '../options.js'
import type { Ports } from '../ports.js'
import { checkEntityId } from '../queue/freeze.js'
import type { Transaction } from '../store/transaction.js'
import { endOf, onView, readDraft, saveDraft } from './records.js'
import { type Editor, type SaveParts, submitDraft } from './save.js'

// Setting a value again this soon after its save has settled is still the same click.
const RESEND_AFTER_MS = 2000

interface DraftParts extends SaveParts {
  ports: Pick<Ports, 'uuid' | 'clock'>
}

type Step = (draft: DraftRecord, tx: Transaction) => Awaitable<DraftRecord>

/** One editor's calls of `set` in a row, of which the store has yet to take any. Only the newest is written. */
interface Typing {
  editor: Editor
  keystrokes: number
  seen?: Seen
  value: unknown
  /** The last one before `value` that differs from it. */
  passed?: unknown
  stored?: Promise<unknown>
}

export class Drafts {
  readonly #parts: DraftParts
  /** For each draft, the editor that was given a value last. */
  readonly #editors = new Map<string, Editor>()
  readonly #owner: string
  /** The last call on any draft, if a keystroke can still join it. */
  #typing?: Typing

  constructor(parts: DraftParts) {
    this.#parts = parts
    this.#owner = parts.ports.uuid()
  }

  list<Value>(given = ''): Promise<DraftState<Value>[]> {
    return this.#parts.database.read(async (tx) => {
      const drafts = await tx.drafts.dirty(await storedName(tx, given))
      return drafts.map((draft) => draftStateOf<Value>(draft, this.#owner))
    })
  }

  open<Value>(name: string): Draft<Value> {
    checkEntityId(name)
    const { database, views, ports } = this.#parts
    let own: Editor | undefined
    // Each handle is an editor. Only in `outbox.draft(id).set(value)` does it go on for the last one.
    let isJustOpened = true
    void Promise.resolve().then(() => {
      isJustOpened = false
    })
    const editorFor = (goesOn?: boolean): Editor => {
      const last = this.#editors.get(name)
      own ??= goesOn && last ? last : { id: this.#owner + ports.uuid(), keystrokes: 0, stored: last?.stored }
      remember(this.#editors, name, own)
      return own
    }
    const lastEditor = (): Editor => own ?? this.#editors.get(name) ?? editorFor()
    const change = async (
      editor: Editor,
      step: Step,
      call: Pick<Editor, 'keystrokes'> = { ...editor },
    ): Promise<DraftState<Value>> => {
      this.#typing = undefined
      const draft = await database.write(async (tx) => {
        const before = await readDraft(tx, name, true)
        const draft = await step(before, tx)
        saveDraft(tx, before, draft)
        return draft
      })
      // A result that a keystroke has overtaken is not seen.
      if (call.keystrokes === editor.keystrokes) editor.seen = seenOf(draft)
      editor.given = draft
      // Calls that end together all give the newest state, since the app may show their results in any order.
      await undefined
      return draftStateOf(editor.given, this.#owner)
    }
    const edit = async (tx: Transaction, before: DraftRecord, draft: DraftRecord): Promise<DraftRecord> => {
      const typed = { ...draft, corrects: draft.corrects ?? (await rejectionUnder(tx, before)) }
      return typed.clean || typed.shown === undefined ? onView(tx, views, typed) : typed
    }
    const storeTyping = (typing: Typing): Promise<unknown> => {
      const { editor } = typing
      const close = (): void => {
        if (this.#typing === typing) this.#typing = undefined
      }
      const set = (tx: Transaction, before: DraftRecord, value: unknown): Promise<DraftRecord> => {
        const { typed } = editor
        const last = typed && typed.revision > (typing.seen?.revision ?? 0) ? typed : typing.seen
        const draft = draftAfterSet(before, value, editor.id, last)
        editor.typed = seenOf(draft)
        return draft === before ? setAgain(tx, draft) : edit(tx, before, draft)
      }
      const step: Step = async (before, tx) => {
        close()
        const { typed } = editor
        tx.onRollback(() => {
          editor.typed = typed
        })
        const { passed, value } = typing
        // Typing that ends where it began is still an edit, as when a message is written a second time.
        const isBack = passed !== undefined && equal(before.value, value)
        return set(tx, isBack ? await set(tx, before, passed) : before, value)
      }
      const stored = change(editor, step, typing)
      stored.catch(close)
      this.#typing = typing
      return stored
    }
    const changesValue = <Result>(
      editor: Editor,
      result: Promise<Result>,
      isSet?: boolean,
    ): Promise<Result> => {
      const before = editor.stored
      editor.stored = isSet ? result : result.catch(() => before)
      editor.stored.catch(ignore)
      return result
    }
    return {
      get: async () => {
        const state = await change(editorFor(), (draft, tx) => onView(tx, views, draft))
        return state.value === undefined ? undefined : state
      },
      load: async (server) => {
        const known = knownFrom(server)
        // The tab may freeze before the store takes it, and the data is no newer for that.
        const givenAt = ports.clock.now()
        return change(editorFor(), (draft, tx) =>
          onView(tx, views, afterLoad(tx, draft, known, server.fetchedAt ?? server.readAt, givenAt)),
        )
      },
      set: (given) => {
        const editor = editorFor(isJustOpened)
        const call = { keystrokes: ++editor.keystrokes, seen: editor.seen }
        const store = async (): Promise<DraftState<Value>> => {
          const value = copyOfValue(given)
          const typing: Typing = this.#typing?.editor === editor ? this.#typing : { editor, value, ...call }
          if (!equal(typing.value, value)) typing.passed = typing.value
          Object.assign(typing, call, { value })
          typing.stored ??= storeTyping(typing)
          return typing.stored as Promise<DraftState<Value>>
        }
        return changesValue(editor, store(), true)
      },
      update: (given, { ifRevision } = {}) => {
        const editor = editorFor()
        const store = async (): Promise<DraftState<Value>> => {
          const patch = typeof given === 'function' ? given : copyOfValue(given)
          return change(editor, async (stored, tx) => {
            const before = stored.clean ? await onView(tx, views, stored) : stored
            return edit(tx, before, draftAfterUpdate(before, patch, ifRevision))
          })
        }
        return changesValue(editor, store())
      },
      resolveClash: async (given) => {
        const choice = given === 'mine' || given === 'theirs' ? given : { value: copyOfValue(given?.value) }
        return change(editorFor(), (draft, tx) => onView(tx, views, draftAfterClash(draft, choice)))
      },
      discard: async () => {
        const editor = lastEditor()
        // What the draft shows now is not handed out, so a key that is pressed next has not seen it.
        const unseen = { ...editor }
        editor.seen = undefined
        editor.keystrokes++
        await changesValue(
          editor,
          change(unseen, (draft, tx) => {
            editor.typed = undefined
            return onView(tx, views, draftAfterDiscard(draft))
          }),
        )
      },
      submit: async (request) => {
        this.#typing = undefined
        return submitDraft(this.#parts, name, lastEditor(), request)
      },
    }
  }
}

function knownFrom(server: Parameters<Draft<unknown>['load']>[0]): Known {
  // The result of `readEntity` or `view` can be passed whole.
  demandKnown(
    server,
    ['value', 'baseRevision', 'fetchedAt', 'entityId', 'state', 'source', 'readAt', 'error'],
    'load',
  )
  return knownAt(server?.baseRevision, copyOfValue(server?.value))
}

function afterLoad(
  tx: Transaction,
  draft: DraftRecord,
  loaded: Known,
  fetchedAt: number | undefined,
  givenAt: number,
): DraftRecord {
  const before = draft.known
  if (
    before?.fetchedAt !== undefined &&
    fetchedAt !== undefined &&
    fetchedAt < before.fetchedAt &&
    before.fetchedAt <= tx.time.wall
  )
    return draft
  const known = snapshotOfAppData(
    [[draft.entityId, loaded]],
    fetchedAt,
    before ? [before] : [],
    tx.meta,
    Math.min(givenAt, tx.time.wall),
  )
  const plain = before?.entities[0]?.[1].shows ? draft.knownBefore : before
  return { ...draft, known, knownBefore: loaded.shows ? plain : undefined }
}

/** The draft's last save, if the person begins to type over it while it stands rejected. */
async function rejectionUnder(
  tx: Transaction,
  { clean, submitted, entityId }: DraftRecord,
): Promise<string | undefined> {
  const attempt = clean && submitted && (await tx.lanes.get(entityId)).attempts[submitted.operationId]
  if (attempt && attempt.review?.reason === 'rejected') return submitted.operationId
}

/** The same value as its last save is a new write, once that save is over. */
async function setAgain(tx: Transaction, draft: DraftRecord): Promise<DraftRecord> {
  const end = draft.submitted?.revision === draft.revision && (await endOf(tx, draft.submitted.operationId))
  const isOver = typeof end === 'object' && !isWithin(end.settledAt, RESEND_AFTER_MS, tx.time.wall)
  return isOver ? { ...draft, revision: draft.revision + 1 } : draft
}
