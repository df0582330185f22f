import type { DraftRecord } from '../../../src/core/records.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import { type Account, bodyOf, type Check, marksIn, type Operation } from './facts.js'

function marksOf(draft: DraftRecord | undefined): string[] {
  return draft ? [draft, ...draft.clashes].flatMap(({ value }) => marksIn(value)) : []
}

/** 7a. Typed text stays in its draft until an operation has it or the person drops it. */
export class DraftsCheck implements Check {
  /** Marks that were typed and are in no operation, and whether they have reached the disk. */
  readonly #typed = new Map<string, boolean>()
  /** For each tab, how many of its calls of `discard`, and of `resolveClash`, are under way. */
  readonly #discarding = new Map<Tab, number>()
  readonly #choosing = new Map<Tab, number>()

  constructor(readonly world: World) {}

  async typing<Result>(id: number, call: Promise<Result>): Promise<Result> {
    this.#typed.set(`m${id}`, false)
    const result = await call
    if (!this.#isStored(`m${id}`)) this.world.fail('drafts', `m${id} was acknowledged, but not stored`)
    return result
  }

  /** Only the newest of the waiting keystrokes is written, and that one may have deleted the mark. */
  #isStored(mark: string): boolean {
    const deletes = [...this.world.history.removals].filter(([, removed]) => removed === mark)
    return this.#typed.get(mark) !== false || deletes.some(([later]) => this.#isStored(later))
  }

  /** Takes as many microtasks as `typing`, so that the editor gets results in the order of its calls. */
  async dropping<Result>(tab: Tab, call: Promise<Result>, isChoice: boolean): Promise<Result> {
    const calls = isChoice ? this.#choosing : this.#discarding
    const add = (step: number) => calls.set(tab, (calls.get(tab) ?? 0) + step)
    add(1)
    try {
      return await call
    } finally {
      add(-1)
    }
  }

  stored(operation: Operation): void {
    const { write } = operation
    if (!write.isDraft) return
    const value = bodyOf(operation)
    write.value ??= value
    for (const mark of marksIn(value)) this.#typed.delete(mark)
  }

  committed(account: Account, changes: Change[], tab: Tab): void {
    for (const { table, before, after } of changes) {
      if (table !== 'drafts') continue
      this.world.log?.(`${account.name} has the draft ${JSON.stringify(after)}`)
      this.world.count(after?.clashes.length ? 'checked: draft with a clash' : 'checked: draft')
      const kept = marksOf(after)
      for (const mark of kept) if (this.#typed.has(mark)) this.#typed.set(mark, true)
      const gone = marksOf(before).filter((mark) => !kept.includes(mark))
      const isChoice = this.#choosing.get(tab) && before?.clashes.length !== after?.clashes.length
      const passedOver = [before, before?.clashes[0]]
        .flatMap((version) => (isChoice ? marksIn(version?.value) : []))
        .filter((mark) => !marksIn(after?.value).includes(mark))
      if (this.#choosing.get(tab)) for (const mark of [...gone, ...passedOver]) account.waived.add(mark)
      const lost = gone.filter((mark) => this.#typed.has(mark) && !account.waived.has(mark))
      if (this.#choosing.get(tab) || this.#discarding.get(tab))
        for (const mark of lost) this.#typed.delete(mark)
      else if (lost.length) this.world.fail('drafts', `${tab.name} lost ${lost} from ${before?.entityId}`)
    }
  }
}
