/** What the proxy does wrong. Where several are set, the first in this list answers. */
export interface Faults {
  /** Drops every request before it reaches the target. */
  offline?: boolean
  /** Answers every request with a web page and status 200, as a captive portal does. */
  signInPage?: boolean
  /** Answers every write with this status, from 500 to 599, and does not pass it on. */
  failWith?: number
  /** Lets every write take effect, then cuts its reply. */
  loseReplies?: boolean
  /** Sends every write twice and passes on the second reply. */
  repeatRequests?: boolean
  /** Holds every request back for this long first. */
  delayMs?: number
  /** Heals after this many writes. */
  times?: number
}

const LONGEST_TIMER_MS = 2 ** 31 - 1
const SWITCHES = ['offline', 'signInPage', 'loseReplies', 'repeatRequests']
const RANGES = new Map<string, [number, number]>([
  ['failWith', [500, 599]],
  ['delayMs', [0, LONGEST_TIMER_MS]],
  ['times', [1, Number.MAX_SAFE_INTEGER]],
])

/** A mistyped fault would otherwise give a test that passes on a healthy network. */
export function checkFaults(faults: Faults): void {
  for (const [name, value] of Object.entries(faults)) {
    const range = RANGES.get(name)
    if (!range && !SWITCHES.includes(name)) {
      throw new TypeError(`"${name}" is no fault. Use ${[...SWITCHES, ...RANGES.keys()].join(', ')}.`)
    }
    if (!range || value === undefined) continue
    const [least, most] = range
    if (!Number.isInteger(value) || value < least || value > most) {
      throw new RangeError(`${name} must be a whole number from ${least} to ${most}, not ${value}.`)
    }
  }
}

export function isWrite(method: string | undefined): boolean {
  return method !== 'GET' && method !== 'HEAD' && method !== 'OPTIONS'
}
