import type { GatewayEvent } from '../core/ports.js'

const REPEAT_MS = 60_000
const MAX_REMEMBERED = 100

type LogEvent = GatewayEvent | { type: 'listening' | 'stopping' | 'stopped'; [detail: string]: unknown }

/** Gives a function that writes each event as a line of JSON. A warning is repeated at most once a minute. */
export function jsonLog(writeLine: (line: string) => void): (event: LogEvent) => void {
  const warnedAt = new Map<string, number>()
  return (event) => {
    const error = 'error' in event && event.error instanceof Error ? describe(event.error) : undefined
    if (event.type === 'warning') {
      const words = `${event.message} ${error}`
      const now = performance.now()
      if (now - (warnedAt.get(words) ?? -REPEAT_MS) < REPEAT_MS) return
      if (warnedAt.size >= MAX_REMEMBERED) warnedAt.clear()
      warnedAt.set(words, now)
    }
    writeLine(JSON.stringify({ time: new Date().toISOString(), ...event, error }))
  }
}

/** A refused connection to a name with two addresses has a code and no message. */
export function describe(error: NodeJS.ErrnoException): string {
  return error.message || String(error.code)
}
