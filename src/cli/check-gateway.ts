import { randomUUID } from 'node:crypto'
import { findRoute, type Manifest } from '../protocol/endpoint.js'
import { KEY, USER } from '../protocol/headers.js'
import { RESULT, TRY } from '../protocol/tries.js'
import { type Endpoint, expectProblem, openEndpoint } from './check-envelopes.js'
import { altered, type Check, expectReplay, requireAccepted } from './check-route.js'
import { type Seen, send, type Target } from './check-target.js'

const AT_ONCE = 5

/** What a gateway keeps, as seen through whatever stands in front of it. Sends the first write. */
export async function gatewayChecks(
  target: Target,
  endpoint: Endpoint,
  { store, routes }: NonNullable<Manifest['gateway']>,
): Promise<Check[]> {
  const route = findRoute(routes, target.method, target.url.pathname)
  if (!route) {
    const listed = routes.map(({ method, path }) => `${method} ${path}`).join(', ')
    throw new Error(`The gateway does not list ${target.method} ${target.url.pathname}. It lists ${listed}.`)
  }
  const tryOf = (key: string = randomUUID(), number = 1, id = store) => ({
    [KEY]: `"${key}"`,
    [TRY]: `${id}/${number}`,
  })
  const expectCopy = (copy: Seen | null | undefined, original: Seen) =>
    copy ? expectReplay(copy, original, ['Holdpost-Result', 'replayed']) : 'no result came'
  const cancel = async (named: ReturnType<typeof tryOf>) =>
    (await endpoint.post({ cancel: { key: named[KEY], try: named[TRY] } }))[0]
  const firstTry = tryOf()
  const first = requireAccepted(await send(target, firstTry))
  const noBatches = { skipped: 'the route takes no batches' }

  return [
    endpoint.probeCheck,
    {
      promise: 'Every gateway behind this address has the same database',
      async run() {
        const others = await Promise.all(
          Array.from({ length: AT_ONCE }, () => openEndpoint(target, endpoint.url)),
        )
        const isShared = others.every(({ manifest }) => manifest?.gateway?.store === store)
        return isShared
          ? undefined
          : 'the manifests name different stores; give all gateways one --database, and the same Host'
      },
    },
    {
      promise: 'The route goes through the gateway',
      run: () =>
        isFirst(first) ? undefined : 'no Holdpost-Result came; a proxy drops it, or passes the gateway by',
    },
    {
      promise: 'A copy of a try gets its result',
      run: async () => expectCopy(await send(target, firstTry), first),
    },
    {
      promise: 'Of copies that arrive together, one is forwarded',
      async run() {
        const named = tryOf()
        const copies = await Promise.all(Array.from({ length: AT_ONCE }, () => send(target, named)))
        const ran = copies.filter(
          (copy) => copy.headers.get(RESULT) !== 'replayed' && expectProblem(copy, 409, 'key-running'),
        )
        return ran.length === 1 ? undefined : `${ran.length} of ${AT_ONCE} were answered as new`
      },
    },
    {
      promise: 'The same try on another request gets 422',
      run: async () => expectProblem(await send(altered(target), firstTry), 422, 'key-reused'),
    },
    {
      promise: 'A higher try is forwarded, and a lower one is not',
      async run() {
        const key = randomUUID()
        await send(target, tryOf(key))
        if (!isFirst(await send(target, tryOf(key, 3)))) return 'the higher try was not answered as new'
        return expectProblem(await send(target, tryOf(key, 2)), 410, 'outcome-unknown')
      },
    },
    {
      promise: "Another store's try is refused",
      run: async () =>
        expectProblem(await send(target, tryOf(randomUUID(), 1, randomUUID())), 410, 'outcome-unknown'),
    },
    {
      promise: "Another user's operation is refused",
      run: async () =>
        expectProblem(await send(target, { ...tryOf(), [USER]: randomUUID() }), 403, 'wrong-user'),
    },
    {
      promise: 'A cancelled operation is never forwarded',
      async run() {
        const named = tryOf()
        const result = await cancel(named)
        if (!result) return 'the cancel got no result'
        return (
          expectProblem(result, 410, 'cancelled') ??
          expectProblem(await send(target, named), 410, 'cancelled')
        )
      },
    },
    {
      promise: "A cancel that is too late gets the try's result",
      run: async () => expectCopy(await cancel(firstTry), first),
    },
    {
      promise: 'A try is the same in a gzipped batch and on its own',
      async run() {
        if (!route.batch) return noBatches
        const named = tryOf()
        const operations = [endpoint.entry(firstTry), endpoint.entry(named)]
        const [copy, fresh] = await endpoint.post({ operations, echo: true }, endpoint.postGzipped)
        if (!fresh) return 'the batch lacks a result'
        return expectCopy(copy, first) ?? expectCopy(await send(target, named), fresh)
      },
    },
    {
      promise: 'A batch takes no _method',
      async run() {
        const operation = {
          ...endpoint.entry(tryOf()),
          url: `${target.url.pathname}?_method=${target.method}`,
        }
        const [result] = await endpoint.post({ operations: [operation] })
        return result ? expectProblem(result, 400, 'not-batchable') : 'the batch got no result'
      },
    },
  ]
}

function isFirst({ headers }: Seen): boolean {
  return headers.get(RESULT) === 'first'
}
