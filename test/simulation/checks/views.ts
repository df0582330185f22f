import { ORIGIN } from '../servers/http.js'
import type { Tab } from '../world/tab.js'
import { bodyOf, marksIn, type Operation, type Value } from './facts.js'

/** No replica lags by more. */
export const LONGEST_REPLICA_LAG_MS = 3000
/** For this long after a receipt, the manual lets a client take the revision that it replaced for a replica's. */
export const STATED_LAG_MS = 5000
/** After this long the manual has a client believe a read, also an undated one. */
export const LONGEST_DISTRUST_MS = 60_000 + STATED_LAG_MS

/** Whether a view should show the write: it is on its way, or it has committed. */
export function isOwed({ review, receipt }: Operation): boolean {
  return receipt ? receipt.outcome === 'committed' : !review
}

/** Whether a view that was asked for at `calledAt` may show the write: it has committed, or still could have. */
export function mayShow({ receipt, settledAt = Infinity }: Operation, calledAt: number): boolean {
  return receipt?.outcome === 'committed' || settledAt >= calledAt
}

/** How often one write has taken effect, and will if what waits of it commits. */
export function timesOf(operations: Operation[], calledAt: number): number {
  return operations.reduce((sum, own) => sum + (own.effects.length || +mayShow(own, calledAt)), 0)
}

/** Counts a view that lacks writes as a flicker. No data can hold a write that never left, so that must show. */
export function judgeLacking({ world }: Tab, subject: string, lacking: Operation[]): void {
  world.count('checked: view')
  if (!lacking.length) return
  world.count('flicker')
  world.log?.(`FLICKER ${subject} lacks ${lacking.map(({ name }) => name)}`)
  const unsent = lacking.find(({ claimedAt }) => claimedAt === undefined)
  if (unsent) world.fail('views', `${subject} lacks ${unsent.name}, which has not left the device`)
}

/**
 * 6. A view shows a state that the server had, with writes of this device that the state lacks. Call this before
 * the view, and its result after.
 */
export function expectView(tab: Tab, entityId: string): (shown: Value) => void {
  const { world, account } = tab
  const path = `/api/${entityId}`
  const onUrl = () =>
    account.operations
      .filter(({ record }) => record.url === ORIGIN + path)
      .sort((a, b) => a.position - b.position)
  const before = onUrl()
  const calledAt = world.scheduler.now
  const subject = `${tab.name}'s view of ${entityId}`
  const versions = () => world.history.versions.get(path) ?? []

  const isPossibleCounter = (hits: number[]) => {
    const writes = new Map(onUrl().map(({ write }) => [write.id, timesOf(write.operations, calledAt)]))
    const isAllowed = (hit: number) => hits.filter((other) => other === hit).length <= (writes.get(hit) ?? 0)
    return versions().some(({ entity }) => {
      const had = entity?.value.hits as number[]
      return had.every((hit, at) => hits[at] === hit) && hits.slice(had.length).every(isAllowed)
    })
  }

  const isPossibleNote = (shown: Value) => {
    const saves = onUrl().filter((save) => mayShow(save, calledAt))
    const patches = saves.filter(({ record }) => record.method === 'PATCH')
    const givesIt = (start: Value, later: Operation[]) => {
      const parts = [start, ...later.map(bodyOf).filter((body) => marksIn(body).every((mark) => shown[mark]))]
      return (
        Object.keys(start).every((name) => name in shown) &&
        Object.keys(shown).every((name) => parts.some((part) => part[name] === shown[name]))
      )
    }
    const lackedAt = (serial: number) =>
      patches.filter(({ effects }) => effects.every((effect) => effect.serial > serial))
    const behind = ({ position }: Operation) => patches.filter((patch) => patch.position > position)
    return (
      versions().some(({ entity, serial }) => entity && givesIt(entity.value, lackedAt(serial))) ||
      saves.some((save) => save.record.method === 'PUT' && givesIt(bodyOf(save), behind(save)))
    )
  }

  const lackingHits = (hits: number[]) =>
    before.filter((hit) => hit === hit.write.operations.at(-1) && isOwed(hit) && !hits.includes(hit.write.id))

  // Each save of a note replaces the one before, so only the last is owed, and of that what nobody has removed since.
  const lackingSave = (shown: Value) => {
    const last = onUrl().findLast((save) => mayShow(save, calledAt))
    if (!last || !before.includes(last) || !isOwed(last)) return []
    const since = versions().filter(({ serial }) => serial > (last.effects[0]?.serial ?? Infinity))
    const isLacking = (mark: string) => !shown[mark] && since.every(({ entity }) => entity?.value[mark])
    return marksIn(bodyOf(last)).some(isLacking) ? [last] : []
  }

  return (shown) => {
    const hits = shown.hits as number[] | undefined
    if (before.some(({ effects, receipt }) => effects.length && !receipt))
      world.count('checked: view in doubt')
    if (!(hits ? isPossibleCounter(hits) : isPossibleNote(shown)))
      world.fail(
        'views',
        `${subject} shows ${JSON.stringify(shown)}, which the server never had and never will`,
      )
    judgeLacking(tab, subject, hits ? lackingHits(hits) : lackingSave(shown))
  }
}
