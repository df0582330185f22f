import { demand, HoldpostError } from '../../core/errors.js'
import { toJson } from '../../core/json.js'
import type { Settings } from '../settings.js'

/** `FormData` and `Request` make "[object Object]" of what they do not know, such as React Native's `{ uri }` file. */
export function checkKnown(value: unknown, name: string): void {
  demand(`${value}` !== '[object Object]', `${name} is an object that cannot be sent. Give a file as a Blob`)
}

export function checkSize(size: number, { maxBodyBytes }: Pick<Settings, 'maxBodyBytes'>): void {
  if (size > maxBodyBytes) {
    throw new HoldpostError(
      'too_large',
      `The body has at least ${size} bytes; maxBodyBytes is ${maxBodyBytes}`,
    )
  }
}

/** Copies a body at once, and sets its content type as `fetch` would. */
export function captureBody(
  body: unknown,
  headers: Record<string, string>,
  settings: Pick<Settings, 'maxBodyBytes' | 'uuid'>,
): string | Blob | undefined {
  if (body == null) return
  const typed = <Body>(type: string | null, captured: Body): Body => {
    if (type) headers['content-type'] ??= type
    return captured
  }
  if (typeof body === 'string') return typed('text/plain;charset=UTF-8', body)
  if (body instanceof URLSearchParams)
    return typed('application/x-www-form-urlencoded;charset=UTF-8', `${body}`)
  if (body instanceof FormData) {
    const boundary = `holdpost-${settings.uuid()}`
    headers['content-type'] = `multipart/form-data; boundary=${boundary}`
    return captureBody(encodeForm(body, boundary), headers, settings)
  }
  if (body instanceof Blob) {
    checkSize(body.size, settings)
    return typed(body.type, body)
  }
  if (body instanceof ArrayBuffer || ArrayBuffer.isView(body)) {
    checkSize(body.byteLength, settings)
    return new Blob([body as BufferSource])
  }
  // A Node stream would go out as the JSON of its insides, and React Native's file as that of its address.
  const { pipe, uri } = body as Record<string, unknown>
  if (typeof pipe === 'function' || (uri && !/json|^$/i.test(headers['content-type'] ?? '')))
    checkKnown(body, 'body')
  // Else frameworks answer with redirects and pages.
  headers.accept ??= 'application/json'
  return typed('application/json', toJson(body, 'body'))
}

/** As the HTML standard has it. WebKitGTK cannot read `new Response(form)` when the form holds a file. */
function encodeForm(form: FormData, boundary: string): Blob {
  const withCrLf = (text: string): string => text.replace(/\r\n?|\n/g, '\r\n')
  const quoted = (name: string): string => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`
  const parts = [...form].flatMap(([name, value]) => {
    checkKnown(value, name)
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(withCrLf(name))}`
    if (typeof value === 'string') return `${head}\r\n\r\n${withCrLf(value)}\r\n`
    const type = value.type || 'application/octet-stream'
    return [`${head}; filename=${quoted(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, '\r\n']
  })
  return new Blob([...parts, `--${boundary}--\r\n`])
}
