import type { Entity } from '../servers/app.js'
import type { Tab } from '../world/tab.js'
import { marksIn, type Operation, type Value, type Write } from './facts.js'

/** Server data in a page's cache. Only `fetchedAt` is by the device's clock. */
export interface Read extends Entity {
  fetchedAt: number
  beganAt: number
  firstViewedAt?: number
}

/** Whether a view has to show the write: it is on its way, or it committed and the data can be placed. */
function isOwed(
  { world, account }: Tab,
  data: Read,
  { review, receipt, isPruned, storedAt, settledAt = 0 }: Operation,
) {
  if (!receipt) return !review
  if (receipt.outcome !== 'committed' || isPruned) return false
  const { reads } = world.scenario
  if (reads.revision && data.revision === receipt.sentRevision) return true
  // A read from before the clock stepped back seems newer than later receipts, and views may go on standing on it.
  if (reads.fetchedAt) return !account.hasMisdatedRead
  // Without it, data that a view first gets after the receipt is taken to have the write. So is data that
  // it first gets after the send, if its revision is not the base of that write.
  return (data.firstViewedAt as number) < (reads.revision && receipt.sentRevision ? storedAt : settledAt)
}

function isRefused({ review }: Operation): boolean {
  return review?.reason === 'rejected' || review?.reason === 'conflict'
}

/** 6. A view drops no edit and applies none twice. Call it before the view, and its result after. */
export function expectView(tab: Tab, entityId: string, data: Read): (shown: Value) => void {
  const { world, account } = tab
  const inLane = () => account.operations.filter(({ record }) => record.entityId === entityId)
  const before = inLane()
  account.hasMisdatedRead ||= tab.device.jumps.some(({ at, byMs }) => byMs < 0 && at >= data.beganAt)
  const fail = (message: string) => world.fail('views', `${tab.name}'s view of ${entityId} ${message}`)

  const checkCounter = (hits: number[]) => {
    for (const write of new Set<Write>(inLane().map(({ write }) => write))) {
      const { operations, id } = write
      const times = hits.filter((hit) => hit === id).length
      const effects = operations.flatMap((operation) => operation.effects).length
      const last = operations.at(-1) as Operation
      // What took effect unknown to the client, and ended in a review, is shown again until that is settled.
      const isDisowned =
        !last.receipt && operations.some((own) => own.effects.length && (own !== last || isRefused(own)))
      // An earlier write that had run and was sent again lands after this one, so its revision misplaces it.
      const isOvertaken = before.some(
        (other) => other.position < last.position && other.isAbandoned && other.effects.length,
      )
      const most = Math.max(1, effects + +(isDisowned || isOvertaken))
      if (effects && !(data.value.hits as number[]).includes(id)) world.count('checked: view of stale data')
      if (effects && !last.receipt) world.count('checked: view in doubt')
      if (times > most) fail(`shows w${id} ${times} times`)
      if (!times && before.includes(last) && isOwed(tab, data, last)) fail(`lacks w${id}`)
    }
  }

  // Each save of a note replaces the one before, so only the last one is owed.
  const checkNote = (shown: Value) => {
    const lane = inLane().sort((a, b) => a.position - b.position)
    const last = lane.findLast(({ receipt }) => !receipt || receipt.outcome === 'committed')
    if (!last || lane.length > before.length || !isOwed(tab, data, last)) return
    const isOvertaken = last.effects.some(({ after }) => serialOf(data) >= serialOf(after as Entity))
    if (isOvertaken || (last.receipt && !last.effects.length)) return
    world.count('checked: view of a note')
    const lacking = marksIn(JSON.parse(last.record.payload?.body as string)).filter((mark) => !shown[mark])
    if (lacking.length) fail(`lacks ${lacking} of ${last.name}`)
  }

  return (shown) => (shown.hits ? checkCounter(shown.hits as number[]) : checkNote(shown))
}

export function serialOf({ revision }: Entity): number {
  return Number(revision.slice(1, -1))
}
