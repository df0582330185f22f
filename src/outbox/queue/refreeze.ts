import { demand, demandKnown, describeValue } from '../../core/errors.js'
import { isPlainObject } from '../../core/json.js'
import type { OperationRecord, Payload } from '../../core/records.js'
import type { RequestEdit } from '../options.js'
import type { Ports } from '../ports.js'
import type { Settings } from '../settings.js'
import { captureBody } from './bodies.js'
import { checkedUrl, type Frozen, freeze } from './freeze.js'

export interface Freezer {
  settings: Settings
  ports: Pick<Ports, 'hash' | 'uuid'>
}

export function checkEdit(edit: unknown, owner: string): asserts edit is RequestEdit {
  demand(isPlainObject(edit), `${owner} is ${describeValue(edit)}, not { url, body }`)
  demandKnown(edit, ['url', 'body'], owner)
  demand(edit.body !== null, `The body in ${owner} is null. Leave it out to keep the stored one`)
}

/** The same request with another URL or body. `stored` is the body that it has now. */
export function refreeze(
  { settings, ports }: Freezer,
  operation: Omit<Frozen, 'payload'>,
  { url = operation.url, body }: RequestEdit,
  stored?: Payload['body'],
): Promise<Frozen> {
  const headers = { ...operation.headers }
  // An edit of what `beforeSend` has made is a request of today's version.
  const version = operation.submitted ? settings.version : operation.version
  const edited = {
    ...operation,
    url: checkedUrl(url, settings).href,
    headers,
    version,
    submitted: undefined,
    payload: {},
  }
  // A form or a typed Blob brings its own content type.
  if ((body instanceof URLSearchParams && operation.format !== 'form') || (body instanceof Blob && body.type))
    delete headers['content-type']
  const encoded = isPlainObject(body) || Array.isArray(body) ? inFormatOf(operation, body) : body
  return freeze(
    { operation: edited, body: captureBody(body === undefined ? stored : encoded, headers, settings) },
    settings,
    ports,
  )
}

/** The fields of a form stay a form. */
function inFormatOf({ format }: Pick<OperationRecord, 'format'>, fields: object): unknown {
  if (!format || format === 'json') return fields
  const isForm = (format === 'form' || format === 'multipart') && !Array.isArray(fields)
  demand(isForm, `body is ${describeValue(fields)}, which a request of its content type cannot hold`)
  const form = format === 'form' ? new URLSearchParams() : new FormData()
  for (const [name, given] of Object.entries(fields)) {
    for (const value of [given ?? []].flat()) {
      const isField = typeof value !== 'object' || (value instanceof Blob && format === 'multipart')
      demand(isField, `body.${name} is ${describeValue(value)}, which this form cannot hold`)
      form.append(name, value as string)
    }
  }
  return form
}
