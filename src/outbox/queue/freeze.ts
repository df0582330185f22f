import { DIALECTS } from '../../core/dialects.js'
import { demand, demandKnown, HoldpostError, messageOf } from '../../core/errors.js'
import { type IdLookup, isLocalId, localIdsIn, mapMultipart, mapText, mapUrl } from '../../core/ids.js'
import { parseJson, textOrBytes, toJson } from '../../core/json.js'
import type { BodyFormat, Effect, OperationRecord, Payload } from '../../core/records.js'
import { isSecretHeader } from '../../core/secrets.js'
import type { Submission } from '../api.js'
import type { Ports } from '../ports.js'
import { checkPolicy, httpUrl, isName, type Settings } from '../settings.js'
import { captureBody, checkKnown, checkSize } from './bodies.js'

/** An operation before it has a place in the queue. */
export type Frozen = Omit<OperationRecord, 'operationId' | 'createdAt' | 'editedAt'> & { payload: Payload }

/** A frozen request whose body may not be read yet. */
export interface Captured {
  operation: Omit<Frozen, 'size' | 'payloadHash'>
  body?: string | Blob | Request | Response
  /** Sees the request once its body is read, and throws to keep it from being stored. */
  inspect?(frozen: Frozen): void
}

const EFFECTS: Record<string, Effect> = { PUT: 'replace', PATCH: 'patch', DELETE: 'delete' }
export const REQUEST_OPTIONS =
  'method url headers creates dependsOn onConflict safeToRepeat coalesce acceptPage optimistic meta expiresAt dialect stream task'.split(
    ' ',
  )
const SUBMIT_OPTIONS = ['entityId', 'body', 'baseRevision', 'baseValue', ...REQUEST_OPTIONS]
const MAX_URL_LENGTH = 16_384
const MAX_META_LENGTH = 16_384

export function isWrite(method: string): boolean {
  return /^(POST|PUT|PATCH|DELETE)$/i.test(method)
}

export function checkEntityId(entityId: unknown): void {
  demand(isName(entityId) && entityId.length <= 1024, 'entityId must be a string of 1 to 1024 characters')
}

export function checkedUrl(given: unknown, { baseUrl }: Settings): URL {
  const url = httpUrl(given, baseUrl, 'url')
  demand(url.href.length <= MAX_URL_LENGTH, `url is over ${MAX_URL_LENGTH} characters`)
  return url
}

/** Checks a submission and copies it at once, so that later changes to its objects cannot reach it. */
export function capture(submission: Submission, settings: Settings): Captured {
  checkEntityId(submission?.entityId)
  demandKnown(submission, SUBMIT_OPTIONS, 'submit')
  const {
    entityId,
    creates,
    coalesce,
    safeToRepeat = settings.safeToRepeat,
    acceptPage,
    onConflict = settings.onConflict,
  } = submission
  const method = String(submission.method).toUpperCase()
  demand(isWrite(method), 'method must be POST, PUT, PATCH or DELETE')
  const url = checkedUrl(submission.url, settings)
  demand(creates === undefined || isLocalId(creates), 'creates must be an id from newId()')
  demand(!coalesce || method === 'PUT', 'Only a PUT can coalesce')
  const dependsOn = [submission.dependsOn ?? []].flat()
  demand(dependsOn.every(isName), 'dependsOn must hold operation ids')
  checkPolicy(onConflict, settings.endpoint)
  const { dialect, expiresAt, stream, task } = submission
  // An older release would repeat any DELETE, though this one's filter may then match other rows.
  const isSentOnce = dialect === 'postgrest' && method === 'DELETE' && !safeToRepeat
  const capabilities = [dialect, stream && 'stream', task && 'task', isSentOnce && 'send-once'].filter(isName)
  demand(!dialect || DIALECTS.includes(dialect), `dialect must be one of ${DIALECTS.join(', ')}`)
  const isTime = (typeof expiresAt === 'number' || expiresAt instanceof Date) && !Number.isNaN(+expiresAt)
  demand(expiresAt === undefined || isTime, 'expiresAt must be a Date, or a time as from Date.now()')
  const meta = toJson(submission.meta, 'meta')
  demand((meta?.length ?? 0) <= MAX_META_LENGTH, `meta is over ${MAX_META_LENGTH} characters of JSON`)

  const [{ 'if-match': ifMatch, ...headers }, omitted] = captureHeaders(submission.headers, settings)
  let { baseRevision = ifMatch } = submission
  if (headers['if-none-match'] === '*') {
    delete headers['if-none-match']
    baseRevision ??= null
  } else {
    demand(
      baseRevision !== null || url.origin === settings.pageOrigin,
      "baseRevision is null. Does the server expose ETag by CORS? To create, send 'If-None-Match: *'",
    )
  }
  demand(
    baseRevision == null || (typeof baseRevision === 'string' && /^[ -~\x80-\xff]+$/.test(baseRevision)),
    `baseRevision must be an ETag, such as '"7"'`,
  )
  const isCreate = creates && entityId.includes(creates)
  return {
    body: captureBody(submission.body, headers, settings),
    operation: {
      entityId,
      method,
      url: url.href,
      headers,
      omittedHeaders: omitted.length ? omitted : undefined,
      payload: { baseValue: toJson(submission.baseValue, 'baseValue') },
      baseRevision,
      creates,
      dependsOn: dependsOn.length ? dependsOn : undefined,
      onConflict,
      safeToRepeat,
      coalesce,
      acceptPage,
      version: settings.version,
      meta: parseJson(meta),
      expiresAt: isTime ? +expiresAt : undefined,
      dialect,
      stream,
      task,
      capabilities: capabilities.length ? capabilities : undefined,
      effect: submission.optimistic === false ? undefined : isCreate ? 'create' : EFFECTS[method],
    },
  }
}

/** The headers that may be stored, and the names of the others. */
function captureHeaders(
  given: HeadersInit | undefined,
  { storeHeaders }: Settings,
): [Record<string, string>, string[]] {
  const stored: Record<string, string> = {}
  const omitted: string[] = []
  try {
    for (const [name, value] of given ? new Headers(given) : []) {
      if (isSecretHeader(name, value, storeHeaders)) omitted.push(name)
      else stored[name] = value
    }
  } catch (error) {
    throw new HoldpostError('invalid_input', `headers: ${messageOf(error)}`, error)
  }
  return [stored, omitted]
}

export function isText(type = ''): boolean {
  return /^text\/plain|[/+]json|urlencoded/i.test(type)
}

function formatOf(type = '', body: string | ArrayBuffer): BodyFormat {
  if (typeof body !== 'string') return /^multipart\/form-data/i.test(type) ? 'multipart' : 'bytes'
  if (/[/+]json/i.test(type)) return 'json'
  return /urlencoded/i.test(type) ? 'form' : 'text'
}

/** Reads the body, hashes it and finds the local ids. */
export async function freeze(
  { operation, body: source }: Captured,
  settings: Settings,
  ports: Pick<Ports, 'hash'>,
): Promise<Frozen> {
  const type = operation.headers['content-type']
  let body = typeof source === 'object' ? await readBytes(source) : source
  if (typeof body === 'object' && !body.byteLength) body = undefined
  if (typeof body === 'object' && isText(type)) body = textOrBytes(body)
  if (body !== source) checkKnown(body, 'body')
  const head = `${operation.method} ${operation.url}\n`
  checkSize(typeof body === 'object' ? body.byteLength : (body?.length ?? 0), settings)
  // Bytes are hashed by themselves, which spares a copy of a large file.
  const text = typeof body === 'object' ? await ports.hash(new Uint8Array(body)) : (body ?? '')
  const hashed = new TextEncoder().encode(head + text)
  const size = typeof body === 'object' ? body.byteLength : hashed.length - head.length
  checkSize(size, settings)

  const format = body === undefined ? undefined : formatOf(type, body)
  const uses = new Set(localIdsIn(operation.entityId))
  const note: IdLookup = (localId) => void uses.add(localId)
  mapUrl(operation.url, note)
  if (typeof body === 'string') mapText(format, body, note)
  else if (body && format === 'multipart') mapMultipart(body, note)
  uses.delete(operation.creates as string)
  return {
    ...operation,
    payload: { ...operation.payload, body },
    format,
    size,
    payloadHash: await ports.hash(hashed),
    uses: uses.size ? [...uses] : undefined,
  }
}

async function readBytes(source: Blob | Request | Response): Promise<ArrayBuffer> {
  try {
    return await source.arrayBuffer()
  } catch (error) {
    throw new HoldpostError('invalid_input', `body cannot be read: ${messageOf(error)}`, error)
  }
}
