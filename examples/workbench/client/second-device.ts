/** Writes as another device of the same user would: straight to the server, past this device's outbox. */
import type { Document } from '../shared.js'
import { documentUrl, labelUrl } from './entities.js'
import { authorization } from './session.js'

async function request(url: string, body?: unknown, headers: Record<string, string> = {}): Promise<Response> {
  const response = await fetch(url, {
    method: body ? 'PUT' : 'GET',
    headers: {
      ...authorization(),
      ...headers,
      'Content-Type': 'application/json',
      'Idempotency-Key': crypto.randomUUID(),
    },
    body: JSON.stringify(body),
    // Without the cookie, this device's faults do not apply.
    credentials: 'omit',
  })
  if (!response.ok) throw new Error((await response.json()).detail)
  return response
}

export async function addLineElsewhere(id: string, line: string): Promise<void> {
  const response = await request(documentUrl(id))
  const { title, text }: Document = await response.json()
  const edited = { title, text: [text.trimEnd(), line].filter(Boolean).join('\n') }
  await request(documentUrl(id), edited, { 'If-Match': response.headers.get('etag') ?? '*' })
}

export async function setLabelElsewhere(id: string, label: string): Promise<void> {
  await request(labelUrl(id), { label })
}
