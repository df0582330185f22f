import type { Outbox } from '../index.js'
import type { Strings } from './strings/strings.js'

/** Names an operation, a receipt or a draft for a person. A draft has only its `entityId`. */
export type LabelOf = (subject: { entityId: string; method?: string; url?: string }) => string

/** Names a field in the review dialog. `undefined` keeps its key. */
export type FieldLabelOf = (path: string[], entityId: string) => string | undefined

/** What an element gives its parts. Settings may change, so read them when drawing. */
export interface Context {
  readonly outbox: Outbox
  readonly strings: Strings
  readonly labelOf: LabelOf
  readonly fieldLabelOf: FieldLabelOf
  /** Aborts when the element leaves the page or gets another outbox. */
  readonly signal: AbortSignal
  /** Calls `draw` once mounted, and whenever the outbox or a setting changes. */
  onChange(draw: () => void): void
}

const READ_GAP_MS = 100

/** Spaces reads out, so that a drain of thousands is not slowed down by the screen that shows it. */
export function spacedRead(context: Context, read: () => Promise<void>, onError: (error: unknown) => void) {
  let busy = false
  let stale = false
  return async function request(): Promise<void> {
    stale = true
    if (busy) return
    busy = true
    while (stale && !context.signal.aborted) {
      stale = false
      await read().catch(onError)
      await new Promise((resolve) => setTimeout(resolve, READ_GAP_MS))
    }
    busy = false
  }
}
