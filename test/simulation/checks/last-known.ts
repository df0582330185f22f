import { ORIGIN } from '../servers/http.js'
import { SPREAD_MS } from '../world/device.js'
import type { Tab } from '../world/tab.js'
import type { Change } from '../world/tables.js'
import type { World } from '../world/world.js'
import { type Account, marksIn, type Value } from './facts.js'
import { STATED_LAG_MS } from './views.js'

/** The edits that a note or a counter holds. */
function partsOf(value: Value | undefined): unknown[] {
  return (value?.hits as number[] | undefined) ?? marksIn(value)
}

interface Shown {
  source: 'server' | 'device' | 'none'
  error?: unknown
  /** Absent for a list. */
  value?: Value
}

/** 6c. What the outbox has read, it still shows when it cannot read. It never steps back, and names its source. */
export class LastKnownCheck {
  /** By account and name: the reads under way, and when the latest one that is surely stored began. */
  readonly #known = new Map<
    string,
    { open: Set<{ tab: Tab; beganAt: number }>; storedFrom?: number; droppedAt?: number }
  >()

  constructor(readonly world: World) {}

  /** Kept reads give way to a write that finds the disk full. */
  committed(account: Account, changes: Change[]): void {
    if (!this.world.scenario.faults['full disk']) return
    if (!changes.some(({ table, after }) => table === 'reads' && !after)) return
    for (const [key, known] of this.#known)
      if (key.startsWith(`${account.name} `))
        Object.assign(known, { storedFrom: undefined, droppedAt: this.world.scheduler.now })
  }

  /** Call it before `readEntity` or `readList`, and its result after. */
  begin(tab: Tab, name: string): (shown: Shown) => void {
    const { scheduler, scenario } = this.world
    const key = `${tab.account.name} ${name}`
    const known = this.#known.get(key) ?? { open: new Set() }
    this.#known.set(key, known)
    const calledAt = scheduler.now
    // Callers share a request.
    const read = { tab, beganAt: [...known.open].find((other) => other.tab === tab)?.beganAt ?? calledAt }
    const before = known.storedFrom
    known.open.add(read)
    const fail = (message: string) => this.world.fail('reads', `${tab.name}'s read of ${name} ${message}`)

    return ({ source, error, value }) => {
      known.open.delete(read)
      const storedFrom = (known.droppedAt ?? -1) < calledAt ? before : undefined
      this.world.count(`read from: ${source}`)
      if (error) this.world.log?.(`${tab.name} cannot read ${name}: ${error}`)
      if (source === 'none' && !error) fail('found nothing, and gives no error')
      if (source === 'none' && storedFrom !== undefined) fail('has forgotten what the device had read')
      const from = source === 'server' ? read.beganAt : storedFrom
      if (value && from !== undefined) {
        const lacking = this.#heldSince(tab.account, name, from - scenario.replicaLagMs).filter(
          (part) => !partsOf(value).includes(part),
        )
        if (lacking.length) fail(`from the ${source} lacks ${lacking}, which the server had before`)
      }
      if (source !== 'server') return
      scheduler.after(SPREAD_MS, () => {
        if (tab.device.isCalmSince(read.beganAt) && (known.droppedAt ?? -1) < read.beganAt)
          known.storedFrom = Math.max(known.storedFrom ?? 0, read.beganAt)
      })
    }
  }

  /** The edits that the server has held ever since then, unless a write of this device may stand in their place. */
  #heldSince({ operations }: Account, name: string, from: number): unknown[] {
    const path = `/api/${name}`
    const isBusy = operations.some(
      ({ record, settledAt = Infinity }) => record.url === ORIGIN + path && settledAt >= from - STATED_LAG_MS,
    )
    const versions = this.world.history.versions.get(path) ?? []
    const since = versions.filter((_, index) => (versions[index + 1]?.at ?? Infinity) >= from)
    if (isBusy) return []
    return partsOf(since[0]?.entity?.value).filter((part) =>
      since.every(({ entity }) => partsOf(entity?.value).includes(part)),
    )
  }
}
