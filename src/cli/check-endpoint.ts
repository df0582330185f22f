import { randomUUID } from 'node:crypto'
import { findRoute, isUnderPrefix, PROTOCOL_VERSION } from '../protocol/endpoint.js'
import { RECEIPT, USER } from '../protocol/headers.js'
import { type Endpoint, expectProblem } from './check-envelopes.js'
import { revisionChecks } from './check-revisions.js'
import { type Check, expectReplay, type FirstWrite, keyHeader } from './check-route.js'
import { send, type Target } from './check-target.js'

const MAX_LIMIT_TRIED_BYTES = 64 * 1024 * 1024

/** What only a Holdpost server keeps. */
export function endpointChecks(target: Target, endpoint: Endpoint, first: FirstWrite): Check[] {
  const { manifest, post, postPlain, postGzipped } = endpoint
  if (manifest?.holdpost !== PROTOCOL_VERSION || !Array.isArray(manifest.routes)) {
    return [{ promise: 'The endpoint gives a manifest', run: () => `got ${endpoint.status} without one` }]
  }
  const route = findRoute(manifest.routes, target.method, target.url.pathname)
  const entry = (key: string) => endpoint.entry(keyHeader(key))

  const noBatches = { skipped: 'the route takes no batches' }
  return [
    endpoint.probeCheck,
    {
      promise: 'The manifest lists the route',
      run: () => (route ? undefined : `no entry matches ${target.method} ${target.url.pathname}`),
    },
    {
      promise: 'A stored answer has its receipt header',
      run: () => (/^\d+$/.test(first.seen.headers.get(RECEIPT) ?? '') ? undefined : `no ${RECEIPT} came`),
    },
    {
      promise: "Another user's operation is refused",
      run: async () =>
        expectProblem(await send(target, { ...keyHeader(), [USER]: randomUUID() }), 403, 'wrong-user'),
    },
    {
      promise: "Another user's read is refused where the manifest says so",
      async run() {
        const prefixes = Array.isArray(manifest.checksUser) ? manifest.checksUser : []
        if (prefixes.length === 0) return { skipped: 'the manifest has no checksUser' }
        const own = prefixes.some((prefix) => isUnderPrefix(prefix, target.url.pathname))
        for (const path of [...prefixes, ...(own ? [target.url.pathname] : [])]) {
          // Not `new URL(path, base)`, by which a manifest could send the credentials to another host.
          const url = Object.assign(new URL(target.url), { pathname: path, search: '' })
          const seen = await send(
            { ...target, url, method: 'GET', body: undefined },
            { [USER]: randomUUID() },
          )
          const finding = expectProblem(seen, 403, 'wrong-user')
          if (finding) return `GET ${url.pathname}: ${finding}`
        }
        return undefined
      },
    },
    {
      promise: 'A query is the same however it is spelt',
      async run() {
        const key = keyHeader()
        const sendWith = (query: string) => {
          const url = new URL(target.url)
          url.search += `${url.search && '&'}holdpost-check=${query}`
          return send({ ...target, url }, key)
        }
        const original = await sendWith('a%20b')
        if (!original.headers.has(RECEIPT)) return { skipped: 'the route takes no other query' }
        return expectReplay(await sendWith('a+b'), original)
      },
    },
    ...revisionChecks(target, first),
    {
      promise: 'A cancelled operation never runs',
      async run() {
        const key = randomUUID()
        const [result] = await post({ cancel: { key: `"${key}"` } })
        if (!result) return 'the cancel got no result'
        return (
          expectProblem(result, 410, 'cancelled') ??
          expectProblem(await send(target, keyHeader(key)), 410, 'cancelled')
        )
      },
    },
    {
      promise: 'A cancel that is too late gets the stored answer',
      async run() {
        const [result] = await post({ cancel: { key: `"${first.key}"` } })
        return result ? expectReplay(result, first.seen) : 'the cancel got no result'
      },
    },
    {
      promise: 'An operation is the same in a batch and on its own',
      async run() {
        if (!route?.batch) return noBatches
        const key = randomUUID()
        const [copy, fresh] = await post({ operations: [entry(first.key), entry(key)] })
        if (!copy || !fresh) return 'the batch lacks a result'
        return expectReplay(copy, first.seen) ?? expectReplay(await send(target, keyHeader(key)), fresh)
      },
    },
    {
      promise: 'A failure in a batch stops its lane and no other',
      async run() {
        if (!route?.batch) return noBatches
        const operations = [entry('0'.repeat(256)), entry(first.key), { ...entry(first.key), lane: 1 }]
        const [failed, behind, beside] = await post({ operations })
        if (failed?.status !== 400) return 'an overlong key did not get 400'
        if (behind !== null) return 'the lane went on'
        return beside ? expectReplay(beside, first.seen) : 'the other lane was not run'
      },
    },
    {
      promise: 'A batch as the client sends it, gzipped if allowed, gives the same answer',
      async run() {
        if (!route?.batch) return noBatches
        const envelope = { operations: [entry(first.key)], echo: true }
        const [copy] = await post(envelope, manifest.gzip ? postGzipped : postPlain)
        return copy ? expectReplay(copy, first.seen) : 'the batch got no result'
      },
    },
    {
      promise: 'A gzipped envelope that unpacks past the limit is refused',
      async run() {
        if (!manifest.gzip) return { skipped: 'the manifest has no gzip' }
        const limit = Number(manifest.limits?.bytes)
        if (!(limit > 0 && limit <= MAX_LIMIT_TRIED_BYTES)) return { skipped: 'its limit is too high to try' }
        return expectProblem(await postGzipped('{"operations":[]}'.padEnd(limit + 1)), 413, 'too-large')
      },
    },
  ]
}
