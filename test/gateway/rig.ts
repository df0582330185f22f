import { once } from 'node:events'
import {
  createServer,
  type IncomingHttpHeaders,
  type IncomingMessage,
  request,
  type ServerResponse,
} from 'node:http'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import { type Flags, readFlags } from '../../src/gateway/command/flags.js'
import { optionsOf } from '../../src/gateway/command/options.js'
import { publicHost, siteName, storeIdAt } from '../../src/gateway/core/headers.js'
import type { GatewayEvent, GatewaySettings } from '../../src/gateway/core/ports.js'
import { startGateway } from '../../src/gateway/node/server.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { listen } from '../support/serve.js'

export interface Seen {
  method: string
  url: string
  headers: IncomingHttpHeaders
  body: string
}

/** Answers a request in the app's place. */
export type Script = (response: ServerResponse, seen: Seen) => unknown

export const json =
  (status: number, value: unknown = {}, headers: Record<string, string | string[]> = {}): Script =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(value))
export const page =
  (status = 200): Script =>
  (response) =>
    response.writeHead(status, { 'content-type': 'text/html' }).end('<!doctype html><title>A page</title>')
export const redirect = (status: number, location: string) => json(status, {}, { location })

/** A script that answers once it is told how. */
export function heldAnswer() {
  let release: (script?: Script) => void = () => {}
  const released = new Promise<Script>((resolve) => {
    release = (script = json(201, { id: 'held' })) => resolve(script)
  })
  const script: Script = async (response, seen) => (await released)(response, seen)
  return { script, release }
}

export const ROUTES = [
  ...['--batch', 'POST /api/jobs/', '--batch', 'PATCH /api/jobs/:id/', '--batch', 'PUT /api/jobs/:id/'],
  ...['--batch', 'DELETE /api/jobs/:id/', '--batch', 'POST /api/old-jobs/', '--route', 'POST /api/photos/'],
]

export async function scratchFolder(): Promise<string> {
  const folder = await makeScratchFolder('gateway')
  onTestFinished(() => removeFolder(folder))
  return folder
}

/** An app that knows nothing of keys. The cookie `session` holds the user's id. */
export async function startApp() {
  const app = {
    writes: [] as Seen[],
    reads: [] as Seen[],
    /** For the next writes, one each. */
    next: [] as Script[],
    write: ((response, seen) => json(201, { id: app.writes.length })(response, seen)) as Script,
    read: json(404),
    me: ((response, seen) => {
      const id = /session=(\w+)/.exec(seen.headers.cookie ?? '')?.[1]
      return json(id ? 200 : 403, { id })(response, seen)
    }) as Script,
  }
  const server = createServer(async (incoming, response) => {
    const { method = '', url = '', headers } = incoming
    const body = await buffer(incoming).then(String, () => '(cut)')
    const seen = { method, url, headers, body }
    const isRead = ['GET', 'HEAD', 'OPTIONS'].includes(method)
    app[isRead ? 'reads' : 'writes'].push(seen)
    const script = url === '/api/me' ? app.me : isRead ? app.read : (app.next.shift() ?? app.write)
    script(response, seen)
  })
  const { url, close } = await listen(server)
  const stop = async () => void (server.listening && (await close()))
  onTestFinished(stop)
  return Object.assign(app, { server, url, stop, restart: () => listen(server, Number(new URL(url).port)) })
}

export interface Heard {
  status: number
  headers: Record<string, string>
  body: string
}

/** Such as `201 first`, `500 replayed no-answer` or `503 busy`. */
export function gist(heard: Heard | null): string | null {
  if (!heard) return null
  const problem = /"urn:holdpost:problem:([\w-]+)"/.exec(heard.body)?.[1]
  return [heard.status, heard.headers['holdpost-result'], problem].filter(Boolean).join(' ')
}

export interface Write {
  key?: string
  try?: number
  method?: string
  url?: string
  body?: string | Buffer
  headers?: Record<string, string>
}

export async function hear(message: IncomingMessage): Promise<Heard> {
  const headers = message.headers as Record<string, string>
  return { status: message.statusCode as number, headers, body: String(await buffer(message)) }
}

/** Speaks the gateway's protocol by hand, as Ann. */
export function callerOf(origin: string, store: string) {
  const sends = new Map<string, number>()
  const named = ({ key = 'k', try: number = 1, headers = {} }: Write, envelopeHeaders = headers) => {
    const id = storeIdAt(siteName(publicHost(envelopeHeaders)), store)
    if (!sends.has(key)) sends.set(key, sends.size + 1)
    return {
      'idempotency-key': `"${key}"`,
      'holdpost-send': `phone/${sends.get(key)}`,
      'holdpost-try': `${id}/${number}`,
    }
  }
  const begin = (method: string, path: string, headers: Record<string, string> = {}) =>
    request(origin, { method, path, agent: false, headers: { cookie: 'session=ann', ...headers } })
  const open = async (
    method: string,
    path: string,
    headers?: Record<string, string>,
    body?: string | Buffer,
  ) => (await once(begin(method, path, headers).end(body), 'response'))[0] as IncomingMessage
  const send = (...given: Parameters<typeof open>) => open(...given).then(hear)
  const type = { 'content-type': 'application/json' }
  const openWrite = ({ method = 'POST', url = '/api/jobs/', body = '{}', headers, ...name }: Write = {}) =>
    open(method, url, { ...type, ...named(name, headers), ...headers }, body)
  const post = (envelope: unknown, headers = {}) =>
    send('POST', '/api/holdpost', { ...type, ...headers }, JSON.stringify(envelope))
  const envelopeOf = (writes: (Write & { lane?: number; follows?: number })[], headers = {}) => ({
    operations: writes.map(({ method = 'POST', url = '/api/jobs/', body = '{}', ...rest }, index) => ({
      ...{ lane: rest.lane ?? index, follows: rest.follows, method, url, body },
      headers: { ...type, ...named({ key: `b${index}`, ...rest }, headers), ...rest.headers },
    })),
  })
  return {
    named,
    begin,
    open,
    send,
    openWrite,
    post,
    envelopeOf,
    write: (write?: Write) => openWrite(write).then(hear),
    /** Unless told otherwise, each write has a key and a lane of its own. */
    batch: async (writes: Parameters<typeof envelopeOf>[0], headers = {}): Promise<(Heard | null)[]> =>
      JSON.parse((await post(envelopeOf(writes, headers), headers)).body).results,
    async cancel(write: Write = {}, headers = {}): Promise<{ result: Heard; tries: Record<number, Heard> }> {
      const [key, number, name] = Object.values(named(write, headers))
      const { results, tries } = JSON.parse(
        (await post({ cancel: { key, send: number, try: name } }, headers)).body,
      )
      return { result: results[0], tries }
    },
  }
}

export interface Setup {
  flags?: string[]
  routes?: string[]
  database?: string
  limits?: Partial<GatewaySettings['limits']>
}

/** The program in this process, from its flags on. */
export async function gatewayFor(
  upstream: string,
  { flags = [], routes = ROUTES, limits, ...setup }: Setup = {},
) {
  const database = setup.database ?? join(await scratchFolder(), 'gateway.db')
  const users = flags.includes('--no-users') ? [] : ['--user-url', '/api/me']
  const args = ['--upstream', upstream, '--port', '0', '--database', database, ...users, ...routes, ...flags]
  const options = optionsOf(readFlags(args) as Flags)
  const events: GatewayEvent[] = []
  const running = await startGateway({ ...options, limits: { ...options.limits, ...limits } }, (event) =>
    events.push(event),
  )
  let closing: Promise<void> | undefined
  const close = () => (closing ??= running.close())
  const warnings = () =>
    events.flatMap((event) => (event.type === 'warning' ? [event.message] : [])).join('\n')
  onTestFinished(close)
  return { ...running, ...callerOf(running.url, running.storeId), close, database, events, warnings }
}

export async function rig(setup?: Setup) {
  const app = await startApp()
  const gateway = await gatewayFor(app.url, setup)
  // The gateway would wait for an answer that a test has left hanging.
  onTestFinished(app.stop)
  return { app, gateway }
}
