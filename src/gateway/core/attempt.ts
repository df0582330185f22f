import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { KEY, SEND } from '../../protocol/headers.js'
import { TRY } from '../../protocol/tries.js'
import { refuseBrokenOff } from '../../server/core/body.js'
import { fingerprintOf } from '../../server/core/fingerprint.js'
import { Refusal, tooLarge } from '../../server/core/problems.js'
import { parseClaim } from '../../server/core/request-headers.js'
import type { AppRequest, Body, GatewayRequest, GatewaySettings, HeaderMap } from './ports.js'
import type { KeyId, SendNumber } from './store.js'
import type { Caller } from './users.js'

/** A try as a request or a cancel names it. */
export interface TryName {
  key: string
  send: SendNumber | undefined
  store: string
  number: number
}

export interface NamedTry extends TryName {
  id: KeyId
  caller: Caller
}

/** One copy of a try, read whole. */
export interface Attempt extends NamedTry {
  request: AppRequest
  fingerprint: string
  isBatched: boolean
}

/** Stands in for the origin where only a path and a query count. */
export const ANY_ORIGIN = 'http://gateway.invalid'

const TRY_VALUE = /^([\w.~-]{1,64})\/([1-9]\d{0,8})$/

export function parseTryName(headers: Partial<HeaderMap>): TryName {
  const [, store, number] = TRY_VALUE.exec(headers[TRY] ?? '') ?? []
  if (store === undefined) {
    throw new Refusal(
      'malformed-header',
      `The ${TRY} header must be a store's id, a slash and a number from 1.`,
    )
  }
  const { key, send } = parseClaim('', headers[KEY] ?? '', headers[SEND])
  return { key, send, store, number: Number(number) }
}

export function nameFor(caller: Caller, name: TryName): NamedTry {
  return { ...name, caller, id: { host: caller.host, user: caller.user, key: name.key } }
}

/** Reads the whole body, so that the app never sees a part of one. */
export async function readAttempt(
  { spool, limits }: GatewaySettings,
  named: NamedTry,
  { method, target, headers, body: source }: GatewayRequest,
): Promise<Attempt> {
  const hash = createHash('sha256')
  async function* metered(): AsyncGenerator<Uint8Array> {
    let size = 0
    try {
      for await (const chunk of source) {
        size += chunk.length
        if (size > limits.bodyBytes) throw tooLarge(limits.bodyBytes)
        hash.update(chunk)
        yield chunk
      }
    } catch (error) {
      refuseBrokenOff(error)
    }
  }
  const request = { method, target, headers, body: await spool(metered()) }
  return { ...named, request, fingerprint: fingerprint(request, hash.digest()), isBatched: false }
}

export function batchedAttempt(named: NamedTry, head: Omit<AppRequest, 'body'>, text = ''): Attempt {
  const bytes = Buffer.from(text)
  const request = { ...head, body: bodyOf([bytes]) }
  const digest = createHash('sha256').update(bytes).digest()
  return { ...named, request, fingerprint: fingerprint(request, digest), isBatched: true }
}

export function bodyOf(chunks: Uint8Array[]): Body {
  return { size: chunks.reduce((size, { length }) => size + length, 0), chunks: () => chunks, release() {} }
}

function fingerprint({ method, target }: AppRequest, bodyDigest: Uint8Array): string {
  return Buffer.from(fingerprintOf(method, new URL(ANY_ORIGIN + target), [bodyDigest]).value).toString(
    'base64',
  )
}
