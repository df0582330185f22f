import { EPOCH_MS } from '../world/device.js'
import type { Fault } from '../world/scenario.js'
import type { World } from '../world/world.js'
import type { Check, Effect } from './facts.js'

/** The server cannot tell time that a request spent between its claim and its arrival from a later edit. */
const DELAYS: Fault[] = ['late request', 'repeated request', 'slow hook', 'freeze', 'freeze at a transaction']
const TOLERANCE_MS = 1500

/** 5b. Under last write wins the later edit stays, however wrong the devices' clocks are. */
export class LastWriteCheck implements Check {
  constructor(readonly world: World) {}

  tookEffect({ operation: { record, account, name, storedAt }, before, after }: Effect): void {
    if (record.onConflict !== 'last-write-wins' || !after) return
    if (before && before.editedAt > after.editedAt)
      this.world.fail('revisions', `${name} won over a later edit`)
    // A clock that is set while the operation waits changes its age.
    const wasSet = account.device.jumps.some(({ at }) => at >= storedAt - TOLERANCE_MS)
    if (wasSet || DELAYS.some((fault) => this.world.scenario.faults[fault])) return
    this.world.count('checked: edit time')
    const errorMs = after.editedAt - EPOCH_MS - storedAt
    if (Math.abs(errorMs) > TOLERANCE_MS)
      this.world.fail('revisions', `${name}'s edit time is off by ${errorMs} ms`)
  }
}
