import type { Review } from '../../../src/core/types.js'
import type { World } from '../world/world.js'
import { type Check, type Effect, marksIn, type Operation } from './facts.js'

/** 5. A note loses no edit that its writer had not seen, and a chain never conflicts with itself. */
export class RevisionsCheck implements Check {
  readonly #byRevision = new Map<unknown, Effect>()

  constructor(readonly world: World) {}

  tookEffect(effect: Effect): void {
    const { operation, before, after } = effect
    const { write, record, name } = operation
    if (!after || !record.url.includes('/notes/')) return
    this.#byRevision.set(after.revision, effect)
    this.world.count('checked: conditional write')
    const lost = marksIn(before?.value).filter((mark) => !after.value[mark] && !write.seen?.has(mark))
    if (lost.length) this.#fail(`${name} overwrote ${lost}, which its writer had not seen`)
  }

  reviewed(operation: Operation, { reason, theirsRevision }: Review): void {
    if (reason === 'conflict') this.#conflicted(operation, theirsRevision)
  }

  stored({ write, record }: Operation): void {
    const replaced = write.operations.at(-2)
    if (!replaced || record.merges === replaced.record.merges) return
    this.world.count('merged')
    this.#conflicted(replaced, record.baseRevision)
  }

  #conflicted(mine: Operation, theirsRevision: unknown): void {
    const effect = this.#byRevision.get(theirsRevision)
    if (!effect) return
    const theirs = effect.operation
    if (theirs === mine) this.#fail(`${mine.name} conflicts with its own first attempt`)
    if (theirs.account !== mine.account || theirs.position >= mine.position) return
    this.world.count('checked: conflict within a device')
    // An editor may stay open until the ledger has pruned its last save. Its next one keeps its own base.
    const sinceTheirs = mine.account.operations.filter(({ position }) => position >= theirs.position)
    if (sinceTheirs.some(({ isPruned, record }) => isPruned && record.entityId === mine.record.entityId))
      return
    const hasSeenAll = marksIn(effect.after?.value).every((mark) => mine.write.value?.[mark])
    if (hasSeenAll && theirs.receipt?.outcome === 'committed' && !theirs.isEdited) {
      this.#fail(`${mine.name} conflicts with ${theirs.name}, which it was made on top of`)
    }
  }

  #fail(message: string): void {
    this.world.fail('revisions', message)
  }
}
