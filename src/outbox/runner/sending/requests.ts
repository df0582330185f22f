import { type IdLookup, mapMultipart, mapText } from '../../../core/ids.js'
import { parseJson } from '../../../core/json.js'
import type { Payload } from '../../../core/records.js'
import type { Reply } from '../../../core/types.js'
import { originOf } from '../../../core/urls.js'
import { type BatchOperation, type Envelope, type EnvelopeReply, echoOf } from '../../../protocol/endpoint.js'
import { AGE, KEY, plainRevision, SEND } from '../../../protocol/headers.js'
import { TRY } from '../../../protocol/tries.js'
import type { HttpRequest, Ports } from '../../ports.js'
import type { Settings } from '../../settings.js'
import type { Flight, Outgoing } from '../flights.js'

interface Maker {
  settings: Settings
  ports: Pick<Ports, 'clock'>
}

/** The plain spelling of a revision gets a key of its own, or a key server would replay the other's 412. */
function keyOf({ operation: { operationId, key = operationId }, attempt, wrapped }: Outgoing): string {
  if (!attempt.plainRevision || wrapped) return key
  return key.slice(0, -1) + (key.endsWith('0') ? '1' : '0')
}

function headersOf(item: Outgoing, flight: Flight, { settings, ports }: Maker): Record<string, string> {
  const { operation, attempt, base, guarantee, url, try: sent } = item
  const isListed = item.wrapped || sent
  const headers = { ...operation.headers }
  if (base.revision)
    headers['if-match'] = attempt.plainRevision ? plainRevision(base.revision) : base.revision
  else if (base.revision === null) headers['if-none-match'] = '*'
  // A plain server on another origin would refuse the header in its CORS check.
  if (isListed || guarantee === 'key' || originOf(url) === settings.pageOrigin) {
    headers[KEY] ??= settings.bareKey ? keyOf(item) : `"${keyOf(item)}"`
  }
  if (sent) headers[TRY] = `${sent.store}/${sent.number}`
  if (isListed) {
    headers[SEND] = `${flight.clientId}/${attempt.first?.sendNumber}`
    const now = flight.claimedAt + Math.max(0, ports.clock.now() - flight.claimedAtWall)
    if (operation.onConflict === 'last-write-wins') headers[AGE] = `${Math.round(now - operation.editedAt)}`
  }
  return headers
}

export function bodyOf({ operation, ids }: Outgoing, { body }: Payload): HttpRequest['body'] {
  if (!operation.uses || !body) return body
  const lookup: IdLookup = (localId) => ids[localId]
  if (typeof body === 'string') return mapText(operation.format, body, lookup)
  return operation.format === 'multipart' ? new Blob(mapMultipart(body, lookup)) : body
}

export function singleRequest(item: Outgoing, payload: Payload, flight: Flight, maker: Maker): HttpRequest {
  const { method, credentials, referrer, stream, dialect } = item.operation
  const headers = headersOf(item, flight, maker)
  return {
    method,
    url: item.url,
    headers,
    body: bodyOf(item, payload),
    credentials,
    referrer,
    // A dialect judges by the body, and so needs all of it.
    streams: dialect ? undefined : stream ? 'any' : 'events',
  }
}

/** An operation with its body, which may be stored apart. */
interface Entry {
  item: Outgoing
  payload: Payload
}

function envelopeOf(entries: Entry[], flight: Flight, maker: Maker): Envelope {
  const [first] = flight.items
  if (first?.purpose === 'cancel') {
    const headers = headersOf(first, flight, maker)
    return { cancel: { key: headers[KEY] as string, send: headers[SEND], try: headers[TRY] } }
  }
  const indexOf = new Map<string | undefined, number>()
  let lane = -1
  const operations = entries.map(({ item, payload }, index): BatchOperation => {
    const { operation, url } = item
    if (operation.entityId !== flight.items[index - 1]?.operation.entityId) lane++
    indexOf.set(operation.operationId, index)
    return {
      lane,
      method: operation.method,
      url: url.slice(originOf(url).length),
      headers: headersOf(item, flight, maker),
      body: bodyOf(item, payload) as string | undefined,
      follows: indexOf.get(item.base.awaits),
    }
  })
  return { operations, echo: true }
}

export function envelopeRequest(
  entries: Entry[],
  flight: Flight,
  maker: Maker,
): HttpRequest & { body: string } {
  return {
    method: 'POST',
    url: maker.settings.endpoint as string,
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(envelopeOf(entries, flight, maker)),
  }
}

/** A reply for each operation, `null` where it was not run; or nothing if this is no envelope's reply. */
export function repliesIn(reply: Reply, entries: Entry[]): (Reply | null)[] | undefined {
  const results = reply.status === 200 && (parseJson(reply.body) as EnvelopeReply | undefined)?.results
  if (!Array.isArray(results) || results.length !== entries.length) return
  return results.map((result, index) => {
    if (!result) return null
    const { status, headers, around, encoding } = result
    const { item, payload } = entries[index] as Entry
    const sent = around && bodyOf(item, payload)
    const body = around?.join(echoOf(`${sent ?? ''}`)) ?? result.body ?? ''
    return {
      status,
      headers,
      body: encoding ? Uint8Array.from(atob(body), (char) => char.charCodeAt(0)).buffer : body,
    }
  })
}
