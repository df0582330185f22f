import { STATUS_CODES } from 'node:http'
import { MAX_TEXT_BYTES, MAX_TITLE_LENGTH } from '../shared.js'

/** Thrown for a request that can never succeed. Holdpost stores the answer, and the client shows a review. */
export class InvalidInput extends Error {}

export function problem(status: number, detail: string, headers: Record<string, string> = {}): Response {
  return Response.json(
    { title: STATUS_CODES[status], status, detail },
    { status, headers: { 'Content-Type': 'application/problem+json', ...headers } },
  )
}

export async function readFields(request: Request): Promise<Record<string, unknown>> {
  const body: unknown = await request.json().catch(() => undefined)
  if (typeof body !== 'object' || body === null) throw new InvalidInput('The body must be a JSON object.')
  return body as Record<string, unknown>
}

export function longText(name: string, value: unknown): string {
  if (typeof value !== 'string') throw new InvalidInput(`The ${name} must be a string.`)
  // PostgreSQL cannot store it.
  if (value.includes('\0')) throw new InvalidInput(`The ${name} must not contain a NUL character.`)
  if (Buffer.byteLength(value) > MAX_TEXT_BYTES) {
    throw new InvalidInput(`The ${name} must not be larger than ${MAX_TEXT_BYTES / 1e6} MB.`)
  }
  return value
}

export function shortText(name: string, value: unknown): string {
  const text = longText(name, value)
  if (text.length > MAX_TITLE_LENGTH && [...text].length > MAX_TITLE_LENGTH) {
    throw new InvalidInput(`The ${name} must not be longer than ${MAX_TITLE_LENGTH} characters.`)
  }
  return text
}
