import { isWithin } from '../../core/backoff.js'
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
import { ignore } from '../../core/errors.js'
import { equal } from '../../core/json.js'
import { remember } from '../../core/memory.js'
import type { DraftRecord } from '../../core/records.js'
import type { DraftState } from '../../core/types.js'
import type { Draft } from '../api.js'
import type { Awaitable } from '../options.js'
import type { Ports } from '../ports.js'
import { endOf } from '../queue/chains.js'
import type { Transaction } from '../store/transaction.js'
import { afterLoad, knownFrom } from './loading.js'
import { onView, readDraft, saveDraft } from './records.js'
import { RESEND_AFTER_MS, type SaveParts, submitDraft } from './save.js'

/** What all the editors of one outbox share. */
export interface Desk extends SaveParts {
  ports: Pick<Ports, 'clock'>
  /** Begins the id of each. */
  owner: string
  editors: number
  /** For each draft: rejects while the stored value is older than the last one that was set. */
  stored: Map<string, Promise<unknown>>
  /** The last call on any draft, if a keystroke can still join it. */
  typing?: Typing
}

/** One editor's calls of `set` in a row, of which the store has yet to take any. Only the newest is written. */
interface Typing {
  editor: string
  keystrokes: number
  seen?: Seen
  value: unknown
  /** The last one before `value` that differs from it. */
  passed?: unknown
  stored?: Promise<unknown>
}

type Step = (draft: DraftRecord, tx: Transaction) => Awaitable<DraftRecord>

/** One person's, or one agent's, hold on a draft. Each call of `outbox.draft()` makes one. */
export class Editor<Value> implements Draft<Value> {
  readonly #desk: Desk
  readonly #name: string
  readonly #id: string
  #keystrokes = 0
  /** What it was last given: what it is taken to have seen. */
  #seen?: Seen
  #newest?: DraftRecord
  /** Its last keystroke as it was stored, though a later one may have overtaken the result. */
  #typed?: Seen

  constructor(desk: Desk, name: string) {
    this.#desk = desk
    this.#name = name
    this.#id = desk.owner + ++desk.editors
  }

  readonly get: Draft<Value>['get'] = async () => {
    const state = await this.#change((draft, tx) => this.#onView(tx, draft))
    return state.value === undefined ? undefined : state
  }

  readonly load: Draft<Value>['load'] = async (server) => {
    const { views, ports } = this.#desk
    // The tab may freeze before the store takes the data, which is no newer for that.
    const loaded = {
      known: knownFrom(server),
      fetchedAt: server.fetchedAt ?? server.readAt,
      at: ports.clock.now(),
    }
    return this.#change(async (draft, tx) => this.#onView(tx, await afterLoad(tx, views, draft, loaded)))
  }

  readonly set: Draft<Value>['set'] = (given) => {
    const call = { editor: this.#id, keystrokes: ++this.#keystrokes, seen: this.#seen }
    const store = async (): Promise<DraftState<Value>> => {
      const value = copyOfValue(given)
      const typing: Typing = this.#desk.typing?.editor === this.#id ? this.#desk.typing : { value, ...call }
      if (!equal(typing.value, value)) typing.passed = typing.value
      Object.assign(typing, call, { value })
      typing.stored ??= this.#storeTyping(typing)
      return typing.stored as Promise<DraftState<Value>>
    }
    return this.#changesValue(store(), true)
  }

  readonly update: Draft<Value>['update'] = (given, { ifRevision } = {}) => {
    const store = async (): Promise<DraftState<Value>> => {
      const patch = typeof given === 'function' ? given : copyOfValue(given)
      return this.#change(async (stored, tx) => {
        const before = stored.clean ? await this.#onView(tx, stored) : stored
        return this.#edit(tx, before, draftAfterUpdate(before, patch, ifRevision))
      })
    }
    return this.#changesValue(store())
  }

  readonly resolveClash: Draft<Value>['resolveClash'] = async (given) => {
    const choice = given === 'mine' || given === 'theirs' ? given : { value: copyOfValue(given?.value) }
    return this.#change((draft, tx) => this.#onView(tx, draftAfterClash(draft, choice)))
  }

  readonly discard: Draft<Value>['discard'] = async () => {
    // What the draft shows next is not handed out, so a key that is pressed then has not seen it.
    const unseen = { keystrokes: this.#keystrokes++ }
    this.#seen = undefined
    const step: Step = (draft, tx) => {
      this.#typed = undefined
      return this.#onView(tx, draftAfterDiscard(draft))
    }
    await this.#changesValue(this.#change(step, unseen))
  }

  readonly submit: Draft<Value>['submit'] = async (request) => {
    this.#desk.typing = undefined
    return submitDraft(this.#desk, this.#name, this.#desk.stored.get(this.#name), request)
  }

  #onView(tx: Transaction, draft: DraftRecord): Promise<DraftRecord> {
    return onView(tx, this.#desk.views, draft)
  }

  async #change(step: Step, call = { keystrokes: this.#keystrokes }): Promise<DraftState<Value>> {
    this.#desk.typing = undefined
    const draft = await this.#desk.database.write(async (tx) => {
      const before = await readDraft(tx, this.#name, true)
      const draft = await step(before, tx)
      saveDraft(tx, before, draft)
      return draft
    })
    // A result that a keystroke has overtaken is not seen.
    if (call.keystrokes === this.#keystrokes) this.#seen = seenOf(draft)
    this.#newest = draft
    // Calls that end together all give the newest state, since the app may show their results in any order.
    await undefined
    return draftStateOf(this.#newest, this.#desk.owner)
  }

  async #edit(tx: Transaction, before: DraftRecord, draft: DraftRecord): Promise<DraftRecord> {
    const typed = { ...draft, corrects: draft.corrects ?? (await rejectionUnder(tx, before)) }
    return typed.clean || typed.shown === undefined ? this.#onView(tx, typed) : typed
  }

  #storeTyping(typing: Typing): Promise<unknown> {
    const close = (): void => {
      if (this.#desk.typing === typing) this.#desk.typing = undefined
    }
    const set = (tx: Transaction, before: DraftRecord, value: unknown): Promise<DraftRecord> => {
      const typed = this.#typed
      const last = typed && typed.revision > (typing.seen?.revision ?? 0) ? typed : typing.seen
      const draft = draftAfterSet(before, value, this.#id, last)
      this.#typed = seenOf(draft)
      return draft === before ? setAgain(tx, draft) : this.#edit(tx, before, draft)
    }
    const stored = this.#change(async (before, tx) => {
      close()
      const typed = this.#typed
      tx.onRollback(() => {
        this.#typed = typed
      })
      const { passed, value } = typing
      // Typing that ends where it began is still an edit, as when a message is written a second time.
      const isBack = passed !== undefined && equal(before.value, value)
      return set(tx, isBack ? await set(tx, before, passed) : before, value)
    }, typing)
    stored.catch(close)
    this.#desk.typing = typing
    return stored
  }

  /** After a failed `set` a submit must fail too. Any other failed call leaves the value as the person sees it. */
  #changesValue<Result>(result: Promise<Result>, isSet?: boolean): Promise<Result> {
    const before = this.#desk.stored.get(this.#name)
    const stored = isSet ? result : result.catch(() => before)
    stored.catch(ignore)
    remember(this.#desk.stored, this.#name, stored)
    return result
  }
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
  if (draft.submitted?.revision !== draft.revision) return draft
  const end = await endOf(tx, draft.submitted.operationId)
  const isOver = end?.outcome && !isWithin(end.settledAt, RESEND_AFTER_MS, tx.time.wall)
  return isOver ? { ...draft, revision: draft.revision + 1 } : draft
}
