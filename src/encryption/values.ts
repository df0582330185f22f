/** Turns what `structuredClone` can copy into JSON and bytes, and back. No platform offers that to a page. */
import { HoldpostError, messageOf } from '../core/errors.js'

export type Bytes = Uint8Array<ArrayBuffer>

/** The JSON comes first, and names the others by their position. */
export type Segments = [json: Bytes, ...attachments: (Bytes | Blob)[]]

/** A larger buffer is not copied when it is put, since that would block the page. The outbox changes none. */
const MAX_COPIED_BYTES = 2 ** 20

const ERRORS = { EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError }

const encoder = new TextEncoder()
const decoder = new TextDecoder()

type Fields = Record<string, unknown>

/** In the JSON, an array begins with the name of what it stands for. The empty one is `undefined`. */
const UNDEFINED: unknown[] = []

export function encode(root: unknown): Segments {
  const attachments: (Bytes | Blob)[] = []
  /** A value that occurs twice is stored once, as in IndexedDB. */
  const seen = new Map<object, number>()

  const attach = (bytes: Uint8Array): number =>
    attachments.push(bytes.length > MAX_COPIED_BYTES ? (bytes as Bytes) : bytes.slice()) - 1

  function walk(value: unknown): unknown {
    if (typeof value === 'string' || typeof value === 'boolean' || value === null) return value
    if (value === undefined) return UNDEFINED
    if (typeof value === 'number')
      return Object.is(value, -0) ? ['number', '-0'] : Number.isFinite(value) ? value : ['number', `${value}`]
    if (typeof value === 'bigint') return ['bigint', `${value}`]
    const earlier = seen.get(value)
    if (earlier !== undefined) return ['same', earlier]
    seen.set(value, seen.size)
    // A clone has lost its class, and belongs to this realm.
    const tree = walkObject(value) ?? walkObject(cloned(value))
    if (tree) return tree
    throw new HoldpostError('invalid_input', `An encrypted outbox cannot store a ${kindOf(value)}`)
  }

  function walkObject(value: object): unknown {
    if (Array.isArray(value)) return ['list', ...Array.from(value, walk)]
    if (Object.getPrototypeOf(value) === Object.prototype) {
      const fields: Fields = { ...value }
      for (const name of Object.keys(fields)) fields[name] = walk(fields[name])
      return fields
    }
    if (value instanceof ArrayBuffer) return ['buffer', attach(new Uint8Array(value))]
    if (ArrayBuffer.isView(value))
      return ['view', kindOf(value), attach(new Uint8Array(value.buffer, value.byteOffset, value.byteLength))]
    if (value instanceof Blob) {
      const { type, name, lastModified } = value as File
      const at = attachments.push(value) - 1
      return value instanceof File ? ['file', at, type, name, lastModified] : ['blob', at, type]
    }
    if (value instanceof Date) return ['date', `${+value}`]
    if (value instanceof Map) return ['map', ...[...value].flat().map(walk)]
    if (value instanceof Set) return ['set', ...Array.from(value, walk)]
    if (value instanceof RegExp) return ['regexp', value.source, value.flags]
    if (value instanceof Error) return ['error', `${value.name}`, `${value.message}`]
  }

  return [encoder.encode(JSON.stringify(walk(root))), ...attachments]
}

/** Each attachment must fill its own buffer. */
export function decode([json, ...attachments]: Bytes[]): unknown {
  const seen: unknown[] = []
  const bufferAt = (at: number): ArrayBuffer => (attachments[at] as Bytes).buffer
  const note = <Value>(value: Value): Value => {
    seen.push(value)
    return value
  }

  function walk(tree: unknown): unknown {
    if (typeof tree !== 'object' || !tree) return tree
    if (Array.isArray(tree)) return tree.length ? walkTagged(tree) : undefined
    const fields = note(tree as Fields)
    for (const name of Object.keys(fields))
      if (typeof fields[name] === 'object') fields[name] = walk(fields[name])
    return fields
  }

  // biome-ignore lint/suspicious/noExplicitAny: the tag says what follows it
  function walkTagged([tag, ...rest]: any[]): unknown {
    const [first, second, name, lastModified] = rest
    switch (tag) {
      case 'list':
        note(rest)
        for (let at = 0; at < rest.length; at++) rest[at] = walk(rest[at])
        return rest
      case 'map': {
        const map = note(new Map())
        for (let at = 0; at < rest.length; at += 2) map.set(walk(rest[at]), walk(rest[at + 1]))
        return map
      }
      case 'set': {
        const set = note(new Set())
        for (const item of rest) set.add(walk(item))
        return set
      }
      case 'same':
        return seen[first]
      case 'number':
        return Number(first)
      case 'bigint':
        return BigInt(first)
      case 'date':
        return note(new Date(Number(first)))
      case 'regexp':
        return note(new RegExp(first, second))
      case 'error':
        return note(new (ERRORS[first as keyof typeof ERRORS] ?? Error)(second))
      case 'buffer':
        return note(bufferAt(first))
      case 'view':
        return note(new globalThis[first as 'Uint8Array'](bufferAt(second)))
      case 'blob':
        return note(new Blob([bufferAt(first)], { type: second }))
      case 'file':
        return note(new File([bufferAt(first)], name, { type: second, lastModified }))
      default:
        throw new HoldpostError(
          'outdated',
          'A newer Holdpost has taken this outbox over. Reload the page, or update the program',
        )
    }
  }

  return walk(JSON.parse(decoder.decode(json)))
}

export function sizeOf(segment: Bytes | Blob): number {
  return segment instanceof Blob ? segment.size : segment.length
}

function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1)
}

function cloned(value: object): object {
  try {
    return structuredClone(value)
  } catch (error) {
    throw new HoldpostError('invalid_input', `The value cannot be stored: ${messageOf(error)}`, error)
  }
}
