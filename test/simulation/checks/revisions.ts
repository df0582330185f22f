import type { Review } from '../../../src/core/types.js'
import type { World } from '../world/world.js'
import { type Check, type Effect, marksIn, type Operation } from './facts.js'

function hasSeen({ write }: Operation, value: unknown): boolean {
  return marksIn(value).every((mark) => write.value?.[mark])
}

/** False where the client cannot know that `mine` began from the result of `theirs`, and so plays safe. */
function isChain(theirs: Operation, mine: Operation): boolean {
  // A result that was changed in review, or that only a read has shown, gives no revision to go on from.
  if (theirs.isEdited || !theirs.receipt?.committedRevision) return false
  // After a clash between tabs, a draft starts again from the base that its typist last saw.
  if (mine.record.draft && (mine.isOrphan || mine.record.draft.line !== theirs.record.draft?.line))
    return false
  const between = mine.account.operations.filter(
    ({ position, record }) =>
      record.entityId === mine.record.entityId && position >= theirs.position && position < mine.position,
  )
  // An editor may stay open until the ledger has pruned its last save.
  if (between.some(({ isPruned }) => isPruned)) return false
  // An outbox keeps one chain for each entity, so a second editor in the same tab breaks it.
  return between.every(({ write }) => write.tab !== mine.write.tab || hasSeen(mine, write.value))
}

/** 5a. A note loses no edit that its writer had not seen, and a chain never conflicts with itself. */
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

  stored(operation: Operation): void {
    const { write, record } = operation
    // A tab answers for a draft that it submits, and a save for what the one beneath it chose to replace.
    if (record.draft) for (const mark of marksIn(write.value)) write.tab.seen.add(mark)
    if (record.draft)
      operation.isOrphan =
        operation.account.tables.peek('drafts', record.entityId)?.line !== record.draft.line
    const own = operation.account.operations.findLast(
      (other) => other.write !== write && other.write.tab === write.tab && other.record.url === record.url,
    )
    for (const mark of own?.record.draft ? marksIn(own.write.value) : []) write.seen?.add(mark)
    const beneath = operation.account.operations.findLast(
      (other) =>
        other.write !== write && other.record.url === record.url && hasSeen(operation, other.write.value),
    )
    for (const mark of beneath?.write.seen ?? []) write.seen?.add(mark)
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
    if (isChain(theirs, mine) && hasSeen(mine, effect.after?.value)) {
      this.#fail(`${mine.name} conflicts with ${theirs.name}, which it was made on top of`)
    }
  }

  #fail(message: string): void {
    this.world.fail('revisions', message)
  }
}
