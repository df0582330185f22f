export type ErrorCode =
  | 'invalid_input'
  | 'too_large'
  | 'unknown_operation'
  | 'not_in_review'
  | 'in_doubt'
  | 'draft_changed'
  | 'no_draft'
  | 'not_delivered'
  | 'read_failed'
  | 'stream_cut'
  | 'already_answered'
  | 'closed'
  | 'unsupported'
  | 'outdated'
  | 'storage_full'
  | 'storage_lost'
  | 'storage_failed'
  | 'wrong_secret'
  | 'no_secret'

/** Misuse or a failure of storage. What a server answers is never thrown: it is a receipt or a review. */
export class HoldpostError extends Error {
  override readonly name = 'HoldpostError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, cause?: unknown) {
    super(message, { cause })
    this.code = code
  }
}

export function demand(condition: unknown, message: string): asserts condition {
  if (!condition) throw new HoldpostError('invalid_input', message)
}

/** A misspelt option would otherwise be a write without its body, its user or its revision. */
export function demandKnown(given: object | undefined, names: string[], owner: string): void {
  for (const name in given) {
    if (!names.includes(name)) demand(false, `${owner} has no option '${name}'. It takes ${names.join(', ')}`)
  }
}

export function messageOf(error: unknown): string {
  return (error as Error | undefined)?.message || String(error)
}

/** For a failure that is reported elsewhere, or that a later step makes good. */
export function ignore(): void {}

export function closedError(): HoldpostError {
  return new HoldpostError('closed', 'The outbox is closed')
}

export function unknownOperation(operationId: string): HoldpostError {
  return new HoldpostError('unknown_operation', `No operation or receipt has the id ${operationId}`)
}

/** For a message about a hook's result. It never shows a string's or an object's content at length. */
export function describeValue(value: unknown): string {
  if (typeof value === 'string') return `'${value.slice(0, 40)}'`
  return Object(value) === value ? Object.prototype.toString.call(value) : String(value)
}

export function headerAdvice(name: string): string {
  return `The ${name} header may be a credential, so it is not stored. Have the headers option give it, or, if it is no secret, add storeHeaders: ['${name}']`
}

/** A Vue ref would be stored as Vue's internals. */
export function demandNoRef(value: unknown, name: string): void {
  demand(!(value as { __v_isRef?: boolean } | undefined)?.__v_isRef, `${name} is a Vue ref. Pass its .value`)
}
