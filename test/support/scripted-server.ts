import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { listen, type Site, siteResponse } from './serve.js'

export interface Received {
  method: string
  /** Path and query. */
  url: string
  headers: IncomingHttpHeaders
  body: string
  /** The `Idempotency-Key`, without quotes. */
  key: string | undefined
}

/**
 * What to do with a request. `undefined` handles it as usual, `'lose'` handles it and cuts the reply,
 * `'hang'` never answers, and a Response is sent in place of handling it.
 */
export type Step = Response | 'lose' | 'hang' | undefined

/** A `Response` is not kept to be cloned: Node 20 cancels its body once it has collected one of the clones. */
type Answer = ResponseInit & { body?: string }

const responseOf = ({ body, ...init }: Answer) => new Response(body, init)

/**
 * The data of a REST server without Holdpost. It keeps a body and an ETag at any path and honours `If-Match`;
 * a POST creates `<path>/<number>`. With `honoursKeys` it replays its answer to a known key.
 */
export function createRestApp(honoursKeys = false) {
  const answers = new Map<string, Answer>()
  const state = {
    /** Every request but those for the site. */
    requests: [] as Received[],
    /** The writes that took effect. */
    effects: [] as Received[],
    records: new Map<string, { body: string; revision: number }>(),
    /** A PATCH sets its fields in the stored object, and does not replace it. */
    mergesPatches: false,
    /** Asked about each write. Assign to it. */
    onWrite: (_write: Received): Step | Promise<Step> => undefined,
  }

  function recordAnswer(path: string, status: number): Answer {
    const record = state.records.get(path)
    if (!record) return { status: 404 }
    const headers = { etag: `"${record.revision}"`, location: path, 'content-type': 'application/json' }
    return { status, headers, body: record.body }
  }

  function apply(write: Received): Answer {
    const [target] = write.url.split('?')
    const path = write.method === 'POST' ? `${target}/${state.effects.length + 1}` : target
    const revision = state.records.get(path)?.revision ?? 0
    const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = write.headers
    if ((ifMatch && ifMatch !== `"${revision}"`) || (ifNoneMatch && revision)) {
      const body = JSON.stringify({ title: 'The record has changed.' })
      return { status: 412, headers: { 'content-type': 'application/json' }, body }
    }
    if (write.method === 'DELETE' && !revision) return { status: 404 }
    state.effects.push(write)
    if (write.method === 'DELETE') {
      state.records.delete(path)
      return { status: 204 }
    }
    const patched = state.mergesPatches && write.method === 'PATCH' && state.records.get(path)
    const body = patched
      ? JSON.stringify({ ...JSON.parse(patched.body), ...JSON.parse(write.body) })
      : write.body
    state.records.set(path, { body, revision: revision + 1 })
    return recordAnswer(path, revision ? 200 : 201)
  }

  function applyOnce(write: Received) {
    if (!honoursKeys || !write.key) return responseOf(apply(write))
    const answer = answers.get(write.key) ?? apply(write)
    answers.set(write.key, answer)
    return responseOf(answer)
  }

  return { state, applyOnce, read: (path: string) => responseOf(recordAnswer(path, 200)) }
}

/** That server on a port, beside a site. */
export async function startScriptedServer({ honoursKeys = false, site = {} as Site } = {}) {
  const { state, applyOnce, read } = createRestApp(honoursKeys)
  const server = createServer(async (request, response) => {
    const { method = 'GET', url = '/', headers } = request
    const [path] = url.split('?')
    const file = method === 'GET' && siteResponse(site, path)
    if (file) return send(file, response)
    const bytes = await buffer(request).catch(() => undefined)
    if (!bytes) return
    const key = headers['idempotency-key']?.toString().replaceAll('"', '')
    const received = { method, url, headers, body: bytes.toString(), key }
    state.requests.push(received)
    if (method === 'GET' || method === 'HEAD') return send(read(path), response)
    const step = await state.onWrite(received)
    if (step === 'hang') return
    const answer = step instanceof Response ? step : applyOnce(received)
    if (step !== 'lose') return send(answer, response)
    // The headers go out first: a browser would resend a request that got no byte in reply.
    response.writeHead(200, { 'content-length': 2 }).write('{', () => response.destroy())
  })
  return Object.assign(state, await listen(server))
}

async function send(answer: Response, response: ServerResponse) {
  const body = Buffer.from(await answer.arrayBuffer())
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(body)
}

export type ScriptedServer = Awaited<ReturnType<typeof startScriptedServer>>
