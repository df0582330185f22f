import type { Outbox, Receipt } from '../index.js'
import type { Strings } from './strings/strings.js'

/** An operation, a receipt or a draft. A draft has only its `entityId`. */
export interface Subject {
  entityId: string
  operationId?: string
  method?: string
  url?: string
  /** The write's `meta` option. */
  meta?: unknown
}

/** Names a subject for a person. `undefined` gives its `meta.name`, or else its `entityId`. */
export type LabelOf = (subject: Subject) => string | undefined

/** Names a field in the review dialog. `undefined` keeps its key. */
export type FieldLabelOf = (path: string[], entityId: string) => string | undefined

/** Words a field's value in the review dialog. `undefined` shows it as it is. */
export type ValueLabelOf = (value: unknown, path: string[], entityId: string) => string | undefined

export interface Choice {
  value: unknown
  label: string
}

/** The values that a field may take. The dialog shows their labels, and edits the field by a list. */
export type ChoicesOf = (path: string[], entityId: string) => readonly Choice[] | undefined

/** What an element gives its parts. Settings may change, so read them when drawing. */
export interface Context {
  readonly outbox: Outbox
  readonly strings: Strings
  labelOf(subject: Subject): string
  readonly fieldLabelOf: FieldLabelOf
  readonly valueLabelOf: ValueLabelOf
  readonly choicesOf: ChoicesOf
  /** Aborts when the element leaves the page or gets another outbox. */
  readonly signal: AbortSignal
  /** Calls `draw` once mounted, and whenever the outbox or a setting changes, with any new receipts. */
  onChange(draw: (receipts: Receipt[]) => void): void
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
