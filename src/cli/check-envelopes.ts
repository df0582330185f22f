import { randomUUID } from 'node:crypto'
import { gzipSync } from 'node:zlib'
import {
  type BatchOperation,
  type Envelope,
  type EnvelopeReply,
  echoOf,
  GZIPPED_ENVELOPE,
  type Manifest,
} from '../protocol/endpoint.js'
import { PROBLEM_PREFIX, type Problem } from '../protocol/problems.js'
import { type Check, expectStatus } from './check-route.js'
import { type Seen, send, type Target } from './check-target.js'

export type Endpoint = Awaited<ReturnType<typeof openEndpoint>>

/** Asks for the manifest, and gives ways to send envelopes. */
export async function openEndpoint(target: Target, url: URL) {
  const probe = randomUUID()
  const probeUrl = new URL(url)
  probeUrl.searchParams.set('probe', probe)
  const answer = await send({ ...target, url: probeUrl, method: 'GET', body: undefined }, {})
  const manifest = parse<Manifest>(answer)
  const probeCheck: Check = {
    promise: 'The manifest echoes the probe and is not cached',
    run() {
      if (manifest?.probe !== probe) return 'the probe did not come back'
      return answer.headers.get('cache-control')?.includes('no-store') ? undefined : 'it is not no-store'
    },
  }

  const request = { ...target, url, method: 'POST' }
  const postPlain = (json: string) => send(request, { 'content-type': 'application/json' }, json)
  const postGzipped = (json: string) => send(request, { 'content-type': GZIPPED_ENVELOPE }, gzipSync(json))

  async function post(envelope: Envelope, postJson = postPlain): Promise<(Seen | null)[]> {
    const results = parse<EnvelopeReply>(await postJson(JSON.stringify(envelope)))?.results
    return (Array.isArray(results) ? results : []).map(
      (result) =>
        result && {
          status: result.status,
          headers: new Headers(result.headers),
          body: result.around?.join(echoOf(target.body ?? '')) ?? result.body ?? '',
        },
    )
  }

  /** The target's write as an operation of a batch. */
  function entry(own: Record<string, string>): BatchOperation {
    const { method, body } = target
    const type = target.headers.get('content-type')
    const headers = { ...(type && { 'content-type': type }), ...own }
    return { lane: 0, method, url: target.url.pathname + target.url.search, headers, body }
  }

  return { url, status: answer.status, manifest, probeCheck, post, postPlain, postGzipped, entry }
}

export function expectProblem(seen: Seen, status: number, name: string): string | undefined {
  const named = parse<Problem>(seen)?.type === PROBLEM_PREFIX + name
  return expectStatus(seen, status) ?? (named ? undefined : `the problem's type is not ${name}`)
}

function parse<Body>({ body }: Seen): Partial<Body> | undefined {
  try {
    return JSON.parse(body) ?? undefined
  } catch {
    return undefined
  }
}
