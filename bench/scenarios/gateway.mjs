import { createHash, randomBytes, randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { Agent, request } from 'node:http'
import { Readable } from 'node:stream'
import { text } from 'node:stream/consumers'
import { audit } from '../harness/arrivals.mjs'
import { withDjango } from '../harness/django.mjs'
import { drainOver } from '../harness/outages.mjs'
import { median } from '../harness/statistics.mjs'
import { ENTITIES, range, USER, writeAt } from '../workload.mjs'
import { ROUNDS } from './weak-links.mjs'

export const UPLOADS = 20
export const uploadMibOf = (count) => Math.ceil(count / 10)
const WARM_UP = 50
const CAP_MS = 240_000

/** Gives how many writes Django has. Each must be there once, whole and in order. */
async function countArrivals(django, count, isDrained) {
  const { lost, ...harms } = audit(await django.arrivals(), range(count), ENTITIES)
  if ((isDrained && lost) || Object.values(harms).some(Boolean)) {
    throw new Error(`The writes did not arrive as they were submitted: ${JSON.stringify({ lost, ...harms })}`)
  }
  return count - lost
}

export const gatewayLink = {
  name: 'gateway-link',
  about: 'the drain on the slow link to Django, with the gateway and without',
  cases: (count) =>
    [...ROUNDS.map(() => 'gateway'), 'plain'].map((id) => ({
      id,
      side: id,
      contender: 'holdpost',
      count,
      entities: ENTITIES,
    })),
  measure: (lab, load, { startTogether, scriptFolder }) =>
    withDjango(scriptFolder, async ({ django, gateway }) => {
      const link = await lab.openLink((load.id === 'gateway' ? gateway : django).origin)
      const tab = await lab.openTab({ online: false, settings: { django: load.id } })
      await tab.call('fill', load)
      link.shape()
      await startTogether()
      const { drained, traffic } = await drainOver(link, tab, { capMs: CAP_MS })
      const arrived = await countArrivals(django, load.count, !!drained)
      return { ...(drained ? { ms: drained.ms } : { capMs: CAP_MS }), arrived, ...traffic }
    }),
}

/** Signs in, and gives the function that sends a request on a connection that stays open. */
async function connect(django) {
  const page = await fetch(`${django.origin}/page/none`)
  const cookie = page.headers
    .getSetCookie()
    .map((line) => line.split(';')[0])
    .join('; ')
  const session = { cookie, 'x-csrftoken': /csrftoken=(\w+)/.exec(cookie)[1] }
  const agent = new Agent({ keepAlive: true })
  let sends = 0

  return async function send({ origin, store }, method, path, pieces = [], type = 'application/json') {
    const tryHeaders = store && {
      'idempotency-key': `"${randomUUID()}"`,
      'holdpost-send': `bench/${++sends}`,
      'holdpost-try': `${store}/1`,
      'holdpost-user': USER,
    }
    const length = pieces.reduce((sum, piece) => sum + piece.length, 0)
    const headers = { ...session, ...tryHeaders, 'content-type': type, 'content-length': length }
    const start = performance.now()
    const outgoing = request(origin + path, { method, headers, agent })
    const [response] = await once(Readable.from(pieces).pipe(outgoing), 'response')
    const body = await text(response)
    const ms = performance.now() - start
    if (response.statusCode >= 300 || (store && response.headers['holdpost-result'] !== 'first')) {
      throw new Error(`${method} ${path} got ${response.statusCode}: ${body}`)
    }
    return { ms, json: JSON.parse(body) }
  }
}

export const gatewayWrite = {
  name: 'gateway-write',
  about: 'what the gateway adds to one write to Django, beside the look-up of the user',
  needsBrowser: false,
  cases: (count) => [{ contender: 'holdpost', count, runs: 1 }],
  measure: (_lab, { count }, { scriptFolder }) =>
    withDjango(scriptFolder, async ({ django, gateway }) => {
      const send = await connect(django)
      let writes = 0
      function put(target) {
        const { id, body } = writeAt(writes++, ENTITIES)
        return send(target, 'PUT', `/api/documents/${id}`, [Buffer.from(JSON.stringify(body))])
      }
      const rounds = []
      while (rounds.length < WARM_UP + count / 2) {
        rounds.push([await put(django), await send(django, 'GET', '/api/me'), await put(gateway)])
      }
      await countArrivals(django, writes, true)
      const [directMs, lookUpMs, throughMs] = range(3).map((step) =>
        median(rounds.slice(WARM_UP).map((round) => round[step].ms)),
      )
      return { ms: throughMs - directMs - lookUpMs, directMs, lookUpMs, throughMs }
    }),
}

export const gatewayUploads = {
  name: 'gateway-uploads',
  about: `${UPLOADS} uploads at once through the gateway, each of a tenth of the count in MiB`,
  needsBrowser: false,
  cases: (count) => [{ contender: 'holdpost', count, runs: 1 }],
  measure: (_lab, { count }, { scriptFolder }) =>
    withDjango(scriptFolder, async ({ django, gateway }) => {
      const send = await connect(django)
      const files = range(UPLOADS).map(() => Array(uploadMibOf(count)).fill(randomBytes(2 ** 20)))
      const start = performance.now()
      const answers = await Promise.all(
        files.map((pieces) => send(gateway, 'POST', '/api/uploads', pieces, 'application/octet-stream')),
      )
      const ms = performance.now() - start
      for (const [index, pieces] of files.entries()) {
        const sent = pieces.reduce((hash, piece) => hash.update(piece), createHash('sha256')).digest('hex')
        if (answers[index].json.sha256 !== sent) throw new Error(`Upload ${index} did not arrive whole.`)
      }
      return { ms, peakBytes: await gateway.peakBytes() }
    }),
}
