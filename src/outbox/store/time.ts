import type { Meta } from '../../core/records.js'

// Tabs read the clock a moment apart, so a step this small is no jump.
const CLOCK_TOLERANCE_MS = 1000

/** A timer that has run out: the store time that it stood for, and the store as it was when it was set. */
export interface Alarm extends Pick<Meta, 'clientId' | 'version'> {
  at: number
}

/** The time of one transaction. */
export interface StoreTime {
  /** By the device's clock, which may jump. */
  readonly wall: number
  /** Store time, which never steps back. */
  readonly now: number
}

/** Moves `clockShift` on where the wall clock is behind a time that has surely come. */
export function storeTimeAt(wall: number, meta: Meta, alarm?: Alarm): StoreTime {
  // An alarm counts only if nothing was stored since it was set. Else newer records would seem to age by the leap.
  const counts = alarm?.version === meta.version && alarm.clientId === meta.clientId
  const reached = Math.max(meta.lastNow, counts ? alarm.at : 0)
  const byClock = wall + meta.clockShift
  if (reached - byClock > CLOCK_TOLERANCE_MS) meta.clockShift += reached - byClock
  return { wall, now: Math.max(byClock, reached) }
}
