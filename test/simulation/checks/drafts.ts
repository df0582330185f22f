import type { DraftRecord } from '../../../src/core/records.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import { type Account, type Check, marksIn, type Operation } from './facts.js'

function marksOf(draft: DraftRecord | undefined): string[] {
  return draft ? [draft, ...draft.clashes].flatMap(({ value }) => marksIn(value)) : []
}

/** 7a. Typed text stays in its draft until an operation has it or the person drops it. */
export class DraftsCheck implements Check {
  /** Marks that were typed and are in no operation, and whether they have reached the disk. */
  readonly #typed = new Map<string, boolean>()
  /** For each tab, how many of its calls that may drop text are under way. */
  readonly #dropping = new Map<Tab, number>()

  constructor(readonly world: World) {}

  async typing<Result>(id: number, call: Promise<Result>): Promise<Result> {
    this.#typed.set(`m${id}`, false)
    const result = await call
    if (this.#typed.get(`m${id}`) === false)
      this.world.fail('drafts', `m${id} was acknowledged, but not stored`)
    return result
  }

  /** Takes as many microtasks as `typing`, so that the editor gets results in the order of its calls. */
  async dropping<Result>(tab: Tab, call: Promise<Result>): Promise<Result> {
    const add = (step: number) => this.#dropping.set(tab, (this.#dropping.get(tab) ?? 0) + step)
    add(1)
    try {
      return await call
    } finally {
      add(-1)
    }
  }

  stored(operation: Operation): void {
    const { record, write, account } = operation
    if (!record.draft) return
    const value = JSON.parse(record.payload?.body as string)
    write.value ??= value
    operation.isOrphan = account.tables.peek('drafts', record.entityId)?.line !== record.draft.line
    operation.isUnmarked = !marksIn(value).some((mark) => this.#typed.has(mark))
    for (const mark of marksIn(value)) this.#typed.delete(mark)
  }

  committed(account: Account, changes: Change[], tab: Tab): void {
    for (const { table, before, after } of changes) {
      if (table !== 'drafts') continue
      this.world.log?.(`${account.name} has the draft ${JSON.stringify(after)}`)
      this.world.count(after?.clashes.length ? 'checked: draft with a clash' : 'checked: draft')
      account.hasDiscardedDraft ||= after?.value === undefined
      const kept = marksOf(after)
      for (const mark of kept) if (this.#typed.has(mark)) this.#typed.set(mark, true)
      const lost = marksOf(before).filter((mark) => this.#typed.has(mark) && !kept.includes(mark))
      if (this.#dropping.get(tab)) for (const mark of lost) this.#typed.delete(mark)
      else if (lost.length) this.world.fail('drafts', `${tab.name} lost ${lost} from ${before?.entityId}`)
    }
  }
}
