import { localIdsIn, mapText } from '../../core/ids.js'
import { field, isObject, type JsonObject } from '../../core/json.js'
import type { Operation, Outbox } from '../../index.js'

/** What a create sent, as far as a record can show it. */
export interface Sent {
  fields: JsonObject
  /** Content that has no field of its own: a text body, or the names of files without their endings. */
  texts: string[]
}

/** `note[tags][]` is the field `tags`, with a list. */
function sentInForm(form: FormData): Sent {
  const fields = new Map<string, unknown>()
  const texts: string[] = []
  for (const [name, value] of form) {
    const all = form.getAll(name)
    const key = name.match(/([^[\]]+)[[\]]*$/)?.[1] ?? name
    if (typeof value === 'string') fields.set(key, all.length > 1 || name.endsWith('[]') ? all : value)
    else texts.push(value.name.replace(/\.\w+$/, ''))
  }
  return { fields: Object.fromEntries(fields), texts }
}

async function sentAsStored({ value, body, headers }: Operation): Promise<Sent> {
  if (/form-data|form-urlencoded/i.test(headers?.['content-type'] ?? ''))
    return sentInForm(await new Response(body, { headers }).formData())
  const [only] = Array.isArray(value) && value.length === 1 ? value : [value]
  return { fields: isObject(only) ? only : {}, texts: typeof only === 'string' ? [only] : [] }
}

/** `create` is from `list({ withBodies: true })`. Its local ids went out as the server's. */
export async function sentBy(outbox: Outbox, create: Operation): Promise<Sent> {
  const { fields, texts } = await sentAsStored(create)
  const json = JSON.stringify(fields)
  const ids = new Map(
    await Promise.all(localIdsIn(json).map(async (id) => [id, await outbox.serverId(id)] as const)),
  )
  return { fields: JSON.parse(mapText('json', json, (id) => ids.get(id))), texts }
}

const isBlank = (value: unknown): boolean => value == null || value === ''
const plain = (value: unknown): string => String(value).replaceAll('\r\n', '\n').trim()
const CHECKBOX: Record<string, string[]> = { true: ['on', '1'], false: ['off', '0'] }

/** A server trims text, gives a form's values their types, respells numbers and times, and expands ids. */
function holds(kept: unknown, sent: unknown): boolean {
  if (isBlank(sent) || isBlank(kept)) return isBlank(sent)
  if (Array.isArray(kept)) {
    const items = Array.isArray(sent) ? sent : [sent]
    return items.length === kept.length && items.every((item) => kept.some((own) => holds(own, item)))
  }
  if (isObject(sent))
    return isObject(kept)
      ? Object.entries(sent).every(([name, value]) => !Object.hasOwn(kept, name) || holds(kept[name], value))
      : holds(kept, sent.id ?? JSON.stringify(sent))
  if (isObject(kept)) return holds(kept.id, sent)
  const [a, b] = [plain(kept), plain(sent)]
  if (a === b || (typeof kept === 'boolean' && CHECKBOX[a]?.includes(b))) return true
  if (/^\d{4}-\d\d-\d\d/.test(b)) return Date.parse(a) === Date.parse(b)
  return (typeof kept === 'number' || /^-?\d+\.\d+$/.test(a)) && Number(a) === Number(b)
}

/** JSON:API and its like keep a record's fields one level down. */
export function fieldsIn(record: JsonObject): JsonObject {
  const { attributes, ...rest } = record
  return isObject(attributes) ? { ...attributes, ...rest } : record
}

/**
 * The records that agree with each sent field which the list shows, and so show something that was sent. A list
 * may leave fields out, such as a password or a long text.
 */
export function holdersOf(
  { fields, texts }: Sent,
  records: JsonObject[],
  serverFields: string[],
): JsonObject[] {
  const shown = new Set(records.flatMap((record) => Object.keys(fieldsIn(record))))
  const comparable = (sent: JsonObject): [string, unknown][] =>
    Object.entries(fieldsIn(sent)).filter(
      ([name, value]) => shown.has(name) && !serverFields.includes(name) && !isBlank(value),
    )
  // A body may wrap the record, as in { note: { … } }.
  const compared = [fields, ...Object.values(fields).filter(isObject)]
    .map(comparable)
    .find(({ length }) => length)
  return records.filter((record) => {
    const kept = fieldsIn(record)
    if (compared) return compared.every(([name, value]) => holds(field(kept, name), value))
    const words = Object.values(kept).filter((value) => typeof value === 'string')
    return texts.some((text) => plain(text) && words.some((own) => plain(own).includes(plain(text))))
  })
}
