import { graphql } from '../core/dialect-rules.js'
import { demand } from '../core/errors.js'
import { isLocalId } from '../core/ids.js'
import { field, isObject, parseJson, toJson } from '../core/json.js'
import { failAsUnstored, secretFieldIn } from '../core/secrets.js'
import type { Outbox } from '../outbox/api.js'
import { operationIn } from './graphql-operation.js'
import {
  type CallOptions,
  type Covers,
  checkCallOptions,
  checkNames,
  checkOptions,
  type Fetch,
  passThrough,
  storerFor,
} from './storing.js'

export type { CallOptions }

export interface GraphqlMutation {
  name?: string
  variables: Record<string, unknown>
}

export interface GraphqlOptions {
  /** Asked about each mutation. Without it, all are stored. */
  covers?: Covers<GraphqlMutation>
  /** The names of mutations that go as an id or a hash. Without its text, a request does not show what it is. */
  persistedMutations?: string[]
}

export interface GraphqlFetch extends Fetch {
  /** The context of one mutation, for urql or Apollo. */
  context(options: CallOptions): { fetch: Fetch; headers: Record<string, string> }
}

// Apollo takes no `fetch` from a call's context, and urql no `headers`. This one never leaves the device.
const OPTIONS_HEADER = 'holdpost-call'

/**
 * A `fetch` for urql or Apollo. It stores each mutation and waits for its real result. Queries pass through.
 *
 * @example
 * const fetch = graphqlFetch(outbox)
 * const client = new Client({ url: '/graphql', exchanges: [fetchExchange], fetch })
 * client.mutation(CreateNote, { title }, fetch.context({ creates: outbox.newId() }))
 */
export function graphqlFetch(outbox: Outbox, options: GraphqlOptions = {}): GraphqlFetch {
  checkOptions(options, ['covers', 'persistedMutations'], 'graphqlFetch')
  const { covers, persistedMutations = [] } = options
  checkNames(persistedMutations, 'persistedMutations')
  const store = storerFor(outbox, graphql, covers)
  const pass = passThrough(outbox)

  async function send(input: RequestInfo | URL, given: RequestInit = {}, own?: unknown): Promise<Response> {
    if (input instanceof Request) {
      const request = new Request(input, given)
      const { url, method, headers, credentials, signal } = request
      if (method !== 'POST' || !/json/.test(headers.get('content-type') ?? '')) return pass(request)
      return send(url, { method, headers, credentials, signal, body: await request.text() }, own)
    }
    const headers = new Headers(given.headers)
    own ??= parseJson(decodeURIComponent(headers.get(OPTIONS_HEADER) ?? ''))
    headers.delete(OPTIONS_HEADER)
    const init = { ...given, headers }
    const text = init.body instanceof FormData ? init.body.get('operations') : init.body
    const json = typeof text === 'string' ? parseJson(text) : undefined
    const isMutation = (request: unknown): boolean => !!mutationIn(request, persistedMutations)
    if (Array.isArray(json) && text === init.body && json.some(isMutation))
      return joined(json.map((request) => send(input, { ...init, body: JSON.stringify(request) }, own)))
    const call = mutationIn(json, persistedMutations)
    if (!call) return pass(input, init)
    const query = String(field(json, 'query') ?? '')
    const secretField = secretIn(call, query)
    if (secretField) return pass(input, init).catch(failAsUnstored(secretField))
    const inText = query.split('"').find(isLocalId)
    demand(
      !inText,
      `The local id ${inText} is in the mutation's text, where it cannot be replaced. Give it as a variable`,
    )
    return store({ url: `${input}`, init, call, options: own })
  }

  const fetch: Fetch = (input, init) => send(input, init)
  const context: GraphqlFetch['context'] = (own) => {
    checkCallOptions(own, 'context')
    const { expiresAt } = own
    const text = toJson({ ...own, expiresAt: expiresAt instanceof Date ? +expiresAt : expiresAt }, 'context')
    return {
      fetch: (input, init) => send(input, init, own),
      headers: { [OPTIONS_HEADER]: encodeURIComponent(text as string) },
    }
  }
  return Object.assign(fetch, { context })
}

function mutationIn(request: unknown, persistedMutations: string[]): GraphqlMutation | undefined {
  const [query, variables] = [field(request, 'query'), field(request, 'variables')]
  const name = (field(request, 'operationName') ?? undefined) as string | undefined
  const operation =
    typeof query === 'string'
      ? operationIn(query, name)
      : { name, type: persistedMutations.includes(name ?? '') ? 'mutation' : 'unknown' }
  if (operation?.type === 'mutation')
    return { name: operation.name, variables: isObject(variables) ? variables : {} }
}

/** The outbox looks for a password by a field's name, and in `signIn(password: $p)` the argument has that name. */
function secretIn({ name: operationName, variables }: GraphqlMutation, query: string): string | undefined {
  const uses = [...query.matchAll(/\b(\w+)\s*:\s*\$(\w+)/g)]
  const byArgument = uses.map(([, argument = '', name = '']) => ({ [argument]: field(variables, name) }))
  return secretFieldIn('/', 'json', JSON.stringify({ operationName, query, variables, byArgument }))
}

/** The answer to a batch, whose calls went one by one. One call's failure must not fail those that took effect. */
async function joined(calls: Promise<Response>[]): Promise<Response> {
  const results = calls.map((call) =>
    call
      .then((response) => response.json())
      .catch((error: Error) => ({ errors: [{ message: error.message }] })),
  )
  return new Response(JSON.stringify(await Promise.all(results)), {
    headers: { 'content-type': 'application/json' },
  })
}
