import type { Review } from '../../../src/core/types.js'
import { plainRevision, sameRevision } from '../../../src/protocol/headers.js'
import { ORIGIN } from '../servers/http.js'
import type { World } from '../world/world.js'
import { bodyOf, type Check, type Effect, marksIn, type Operation } from './facts.js'

const isBare = (base: string | undefined): base is string => !!base && !base.startsWith('holdpost:')

/** Two editors in one tab gave bare ETags, and the other had saved on the one that `mine` names. */
function sharesBareEtag(mine: Operation, other: Operation): boolean {
  const { base, tab, editor } = mine.write
  if (!isBare(base) || !isBare(other.write.base) || other.write.tab !== tab || other.write.editor === editor)
    return false
  const chain = savesBefore(other).flatMap(({ effects }) => effects.map(({ after }) => after?.revision))
  return [other.write.base, other.record.baseRevision, ...chain].some((etag) =>
    sameRevision(base, etag ?? ''),
  )
}

function savesBefore({ account, record, position }: Operation): Operation[] {
  return account.operations.filter((other) => other.record.url === record.url && other.position < position)
}

/** 5a. A note loses no edit unless a person drops it, and regains none. Needless conflicts are counted. */
export class RevisionsCheck implements Check {
  readonly #merged: [Operation, string | null | undefined][] = []

  constructor(readonly world: World) {}

  sent({ record, name, lastCondition, isConditional }: Operation): void {
    const path = record.url.slice(ORIGIN.length)
    if (!/^\/api\/(notes|tasks)\//.test(path)) return
    if (!isConditional) this.#fail(`${name} left with no condition`)
    const versions = this.world.history.versions.get(path) ?? []
    if (lastCondition && !versions.some(({ entity }) => entity?.revision === plainRevision(lastCondition))) {
      this.#fail(`${name} left on ${lastCondition}, a revision that ${path} has never had`)
    }
  }

  tookEffect({ operation, before, after, path }: Effect): void {
    const { account, name } = operation
    if (!before || !after || !path.startsWith('/api/notes/')) return
    this.world.count('checked: conditional write')
    const lost = marksIn(before.value).filter((mark) => !after.value[mark] && !account.waived.has(mark))
    if (lost.length) {
      const saves = [...savesBefore(operation), operation]
      const isHidden = (mark: string) => (save: Operation) =>
        !save.write.value?.[mark] &&
        savesBefore(save).some((other) => other.write.value?.[mark] && sharesBareEtag(save, other))
      if (lost.every((mark) => saves.some(isHidden(mark))))
        this.world.excuse('revisions: two editors on one bare ETag')
      else this.#fail(`${name} overwrote ${lost}, which its editor had not seen`)
    }
    for (const [remover, mark] of this.world.history.removals) {
      if (!before.value[remover] || before.value[mark]) continue
      if (!this.world.history.versions.get(path)?.some(({ entity }) => entity?.value[mark])) continue
      this.world.count('checked: write after a removal')
      if (
        after.value[remover] &&
        after.value[mark] &&
        !account.reviewed.has(mark) &&
        this.#stoodOn(operation, mark)
      )
        this.#fail(`${name} brought back ${mark}, which ${remover} had removed`)
    }
  }

  /** Whether the mark was in what the save began from. Else it is an edit of its own, which had yet to be saved. */
  #stoodOn({ write }: Operation, mark: string): boolean {
    const { record } = write.operations[0] as Operation
    const followed = ({ follows }: Operation['record']) => this.world.history.operations.get(follows ?? '')
    for (
      let save = followed(record);
      save;
      save = followed(save.write.operations[0]?.record ?? save.record)
    ) {
      const receipt = save.write.operations.at(-1)?.receipt
      if (receipt?.outcome !== 'committed' && !receipt?.edited) continue
      if (bodyOf(save)[mark] || save.record.method === 'PUT') return !!bodyOf(save)[mark]
    }
    return !!JSON.parse(record.payload?.baseValue ?? '{}')[mark]
  }

  reviewed(operation: Operation, { reason, theirsRevision }: Review): void {
    if (reason === 'conflict') this.#conflicted(operation, theirsRevision)
  }

  stored({ write, record }: Operation): void {
    const replaced = write.operations.at(-2)
    if (!replaced && record.url.includes('/notes/')) this.world.count('checked: save')
    if (!replaced || (record.merges ?? 0) <= (replaced.record.merges ?? 0)) return
    this.world.count('merged')
    this.#merged.push([replaced, record.baseRevision])
  }

  /** The receipt of the save that a merge met may come in the same transaction. */
  committed(): void {
    for (const [replaced, revision] of this.#merged.splice(0)) this.#conflicted(replaced, revision)
  }

  #conflicted(mine: Operation, theirsRevision: string | null | undefined): void {
    const { record, lastCondition = '' } = mine
    if (!theirsRevision || sameRevision(theirsRevision, lastCondition)) return
    const versions = this.world.history.versions.get(record.url.slice(ORIGIN.length))
    const effect = versions?.findLast(
      ({ entity }) => entity?.revision === plainRevision(theirsRevision),
    )?.effect
    if (!effect) return
    const theirs = effect.operation
    if (theirs === mine && mine.wentAsAnother) this.world.excuse('once: key of another user')
    else if (theirs === mine) this.#fail(`${mine.name} conflicts with its own first attempt`)
    if (!mine.write.value || theirs.account !== mine.account || theirs.position >= mine.position) return
    this.world.count('checked: conflict within a device')
    const holdsTheirs = marksIn(effect.after?.value).every((mark) => mine.write.value?.[mark])
    const isOwnChain =
      theirs.write.editor === mine.write.editor && !mine.write.isDraft && theirs.write.operations.length === 1
    if (!holdsTheirs && !isOwnChain) return
    this.world.count('needless conflict')
    this.world.log?.(`NEEDLESS ${mine.name} conflicts with ${theirs.name}`)
  }

  #fail(message: string): void {
    this.world.fail('revisions', message)
  }
}
