/** Keys as text that SQLite sorts as IndexedDB sorts the keys: numbers, then strings, then arrays. */
import type { Key } from '../../outbox/store/schema.js'

// The marks ascend in this order, so a shorter array comes before a longer one.
const [ARRAY_END, NUMBER, STRING, ARRAY] = ['!', '#', '$', '[']
const STRING_END = '\x01'
const ESCAPE = '\x02'
const SIGN = 1n << 63n
const ALL_BITS = (1n << 64n) - 1n
// SQLite compares code points and IndexedDB code units, so each unit from the surrogates on moves up a plane.
const PLANE = 0x10000
const NEEDS_ESCAPE = /[^ -\ud7ff]/g
// biome-ignore lint/suspicious/noControlCharactersInRegex: the escape is a control character
const ESCAPED = /\x02.|[^\0-\uffff]/gsu

const bits = new DataView(new ArrayBuffer(8))

function escapeUnit(unit: string): string {
  const code = unit.charCodeAt(0)
  return code < 0x20 ? ESCAPE + String.fromCharCode(code + 0x40) : String.fromCodePoint(code + PLANE)
}

function unescapeUnit(text: string): string {
  return String.fromCharCode(
    text[0] === ESCAPE ? text.charCodeAt(1) - 0x40 : (text.codePointAt(0) as number) - PLANE,
  )
}

export function isKey(value: unknown): value is Key {
  if (Array.isArray(value)) return value.every(isKey)
  return typeof value === 'string' || (typeof value === 'number' && !Number.isNaN(value))
}

export function encodeKey(key: Key): string {
  if (typeof key === 'string') return STRING + key.replace(NEEDS_ESCAPE, escapeUnit) + STRING_END
  if (Array.isArray(key)) return ARRAY + key.map(encodeKey).join('') + ARRAY_END
  if (!isKey(key)) throw new TypeError(`${key} is no key`)
  // Adding 0 makes one key of 0 and -0.
  bits.setFloat64(0, key + 0)
  return NUMBER + (bits.getBigUint64(0) ^ (key < 0 ? ALL_BITS : SIGN)).toString(16).padStart(16, '0')
}

export function decodeKey(text: string): Key {
  let at = 0
  const next = (): Key => {
    const mark = text[at++]
    const from = at
    if (mark === NUMBER) {
      at += 16
      const stored = BigInt(`0x${text.slice(from, at)}`)
      bits.setBigUint64(0, stored ^ (stored & SIGN ? SIGN : ALL_BITS))
      return bits.getFloat64(0)
    }
    if (mark === STRING) {
      at = text.indexOf(STRING_END, from) + 1
      if (at) return text.slice(from, at - 1).replace(ESCAPED, unescapeUnit)
    }
    if (mark !== ARRAY) throw new Error('a key is damaged')
    const items: Key[] = []
    while (text[at] !== ARRAY_END) items.push(next())
    at++
    return items
  }
  return next()
}
