import { field, isObject } from './json.js'

const MAX_DEPTH = 12

/**
 * A form's errors as one text: `{ items: [{}, { qty: ['Too small.'] }] }` gives "items.1.qty: Too small."
 * Nothing for JSON that holds anything but messages.
 */
export function fieldErrors(json: unknown): string | undefined {
  const lines = linesOf(json, [])
  if (!lines.includes(undefined)) return lines.join('; ').replaceAll('.; ', '. ')
}

function linesOf(value: unknown, path: string[]): (string | undefined)[] {
  const text = field(value, 'message') ?? value
  // Django REST Framework, Django and Rails have these names for the record as a whole.
  const name = path.filter((key) => !/^(non_field_errors|__all__|base)$/.test(key)).join('.')
  if (typeof text === 'string') return [name ? `${name}: ${text}` : text]
  if (!(isObject(value) || Array.isArray(value)) || path.length > MAX_DEPTH) return [undefined]
  return Object.entries(value).flatMap(([key, item]) => {
    const isListedMessage = Array.isArray(value) && typeof (field(item, 'message') ?? item) === 'string'
    return linesOf(item, isListedMessage ? path : [...path, key])
  })
}
