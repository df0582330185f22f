import { demandKnown, HoldpostError, ignore } from '../core/errors.js'
import { LAST_ID } from '../core/ids.js'
import { equal, isObject, toJson } from '../core/json.js'
import type { Base, DraftRecord } from '../core/records.js'
import type { DraftState } from '../core/types.js'
import type { Draft, WriteRequest } from './api.js'
import type { Context } from './context.js'
import {
  copy,
  edit,
  isDirty,
  mustExist,
  readDraft,
  restart,
  saveDraft,
  stateOf,
  versionOf,
} from './draft-records.js'
import { capture, checkEntityId, REQUEST_OPTIONS } from './freeze.js'
import { storedName } from './local-ids.js'
import type { Transaction } from './transaction.js'

// How long a read that began before a receipt may take to arrive.
const SLOW_READ_MS = 60_000

export class Drafts {
  readonly #context: Context
  /** What this outbox last handed out of each draft: what its person is taken to have seen. */
  readonly #seen = new Map<string, Base & { revision: number }>()
  /** How often each draft was set. A result that a keystroke has overtaken is not seen. */
  readonly #keystrokes = new Map<string, number>()
  /** Rejects while the stored value is older than the last one that was set. */
  readonly #stored = new Map<string, Promise<unknown>>()

  readonly #lastSubmit = new Map<string, (DraftRecord['submitted'] & { line: number }) | undefined>()

  constructor(context: Context) {
    this.#context = context
  }

  list<Value>(given = ''): Promise<DraftState<Value>[]> {
    return this.#context.database.read(async (tx) => {
      const prefix = await storedName(tx, given)
      const drafts = await tx.store.range('drafts', { from: prefix, to: prefix + LAST_ID })
      return drafts.filter(isDirty).map(stateOf<Value>)
    })
  }

  open<Value>(name: string): Draft<Value> {
    checkEntityId(name)
    const { database, chains, instanceId } = this.#context
    const change = (apply: (draft: DraftRecord, tx: Transaction) => void): Promise<DraftState<Value>> => {
      const changing = database.write(async (tx) => {
        const draft = await readDraft(tx, name, true)
        const before = [draft.revision, draft.clashes.length]
        apply(draft, tx)
        if (!equal(before, [draft.revision, draft.clashes.length])) saveDraft(tx, draft)
        return draft
      })
      return this.#handOut(name, changing)
    }
    const changesValue = <Result>(call: () => Promise<Result>, isSet?: boolean): Promise<Result> => {
      const before = this.#stored.get(name)
      const result = call()
      const stored = isSet ? result : result.catch(() => before)
      this.#stored.set(name, stored)
      stored.catch(ignore)
      return result
    }
    const calls: Draft<Value> = {
      get: async () => {
        const state = await this.#handOut<Value>(
          name,
          database.read((tx) => readDraft(tx, name)),
        )
        return state.value === undefined ? undefined : state
      },
      load: async (server) => {
        demandKnown(server, ['value', 'baseRevision', 'fetchedAt'], 'load')
        const value = copy(server?.value)
        const { baseRevision, fetchedAt = Infinity } = server
        return change((draft, tx) => {
          const { outgrown } = draft
          const isSlowRead =
            outgrown &&
            (fetchedAt + tx.meta.clockShift < outgrown.at ||
              (outgrown.revisions.includes(baseRevision ?? null) && tx.now - outgrown.at < SLOW_READ_MS))
          if (!draft.clean || isSlowRead) return
          if (draft.baseRevision === baseRevision && equal(draft.value, value)) return
          const chain = chains.matching(draft.entityId, baseRevision)
          const follows = equal(chain?.viewed?.value, value) ? chain?.last : undefined
          restart(draft, { value, baseValue: value, baseRevision, follows })
          draft.clean = true
        })
      },
      set: async (given) => {
        this.#keystrokes.set(name, (this.#keystrokes.get(name) ?? 0) + 1)
        const value = copy(given)
        const seen = this.#seen.get(name)
        return change((draft) => {
          if (draft.writer === instanceId || draft.revision === seen?.revision || equal(draft.value, value)) {
            if (!equal(draft.value, value)) edit(draft, value, instanceId)
            return
          }
          // The stored value changed unseen. Keep it, and keep this text on the base that it was typed on.
          if (isDirty(draft)) draft.clashes.push(versionOf(draft))
          const isOnStoredBase =
            seen?.baseRevision === undefined || (draft.submitted?.revision ?? Infinity) <= seen.revision
          restart(draft, { ...(isOnStoredBase ? draft : seen), value }, instanceId)
        })
      },
      update: async (given, { ifRevision } = {}) => {
        const patch = typeof given === 'function' ? given : copy(given)
        return change((draft) => {
          const { value, revision } = mustExist(draft)
          if (ifRevision !== undefined && ifRevision !== revision) {
            throw new HoldpostError(
              'draft_changed',
              `The draft is at revision ${revision}, not ${ifRevision}`,
            )
          }
          const patched = isObject(value) && isObject(patch) ? { ...value, ...patch } : patch
          edit(draft, typeof patch === 'function' ? copy(patch(value as Value)) : patched)
        })
      },
      resolveClash: async (choice) => {
        const chosen = choice === 'mine' || choice === 'theirs' ? undefined : copy(choice?.value)
        return change((draft) => {
          const other = mustExist(draft).clashes.shift()
          if (other && choice === 'theirs') restart(draft, other)
          else if (other && chosen !== undefined) edit(draft, chosen)
        })
      },
      discard: async () => {
        await change((draft) => {
          restart(draft, { value: undefined })
          Object.assign(draft, { clean: true, clashes: [], outgrown: undefined })
        })
      },
      submit: async (request) => this.#submit(name, request),
    }
    return {
      ...calls,
      set: (value) => changesValue(() => calls.set(value), true),
      update: (given, options) => changesValue(() => calls.update(given, options)),
      discard: () => changesValue(calls.discard),
    }
  }

  async #handOut<Value>(name: string, reading: Promise<DraftRecord>): Promise<DraftState<Value>> {
    const keystrokes = this.#keystrokes.get(name)
    const draft = await reading
    const { revision, baseRevision, baseValue, follows } = draft
    const seen = { revision, baseRevision, baseValue, follows }
    if (keystrokes === this.#keystrokes.get(name)) this.#seen.set(name, seen).set(draft.entityId, seen)
    return stateOf(draft)
  }

  #submit(name: string, request: WriteRequest): Promise<{ operationId: string }> {
    demandKnown(request, REQUEST_OPTIONS, "A draft's submit")
    const { database, queue, settings } = this.#context
    // The value is read in the order of the calls, before later typing. Hashing must wait outside.
    const reading = database.read(async (tx) => mustExist(await readDraft(tx, name)))
    const lastAtCall = this.#lastSubmit.get(name)
    let read: DraftRecord
    const captured = Promise.all([reading, this.#stored.get(name)]).then(([draft]) => {
      read = draft
      const { value: body, baseRevision, baseValue } = draft
      return capture({ ...request, entityId: name, body, baseRevision, baseValue }, settings)
    })
    // A closed queue refuses without looking at it.
    captured.catch(ignore)
    return queue.inOrder(captured, async (tx, frozen) => {
      const draft = await readDraft(tx, name, true)
      const { line, revision } = read
      const { payloadHash } = frozen
      const { submitted } = draft
      const last = this.#lastSubmit.get(name)
      // Stored since this call, and perhaps unknown to a draft that another tab or a refetch has moved on.
      const sibling = last !== lastAtCall && last?.line === line ? last : undefined
      const twin = [submitted, sibling].find(
        (mark) => mark?.revision === revision && mark.payloadHash === payloadHash,
      )
      if (twin) return { operationId: twin.operationId }
      // A receipt or another submit may have moved this line's base on since the read.
      const isCurrent = draft.line === line && (submitted?.revision ?? 0) <= revision
      const { baseRevision, baseValue, follows } = isCurrent ? draft : read
      const operationId = await queue.append(tx, {
        ...frozen,
        baseRevision: baseRevision === undefined ? frozen.baseRevision : baseRevision,
        follows: isCurrent ? follows : (sibling?.operationId ?? follows),
        payload: { ...frozen.payload, baseValue: toJson(baseValue, 'baseValue') },
        draft: { line, revision },
      })
      const mark = { revision, payloadHash, operationId }
      this.#lastSubmit.set(name, { ...mark, line })
      tx.undo.push(() => this.#lastSubmit.set(name, last))
      if (isCurrent) {
        saveDraft(tx, { ...draft, clean: false, follows: operationId, submitted: mark })
        const seen = this.#seen.get(name)
        if (seen && seen.revision >= revision) seen.follows = operationId
      }
      return { operationId }
    })
  }
}
