import { ApolloServer, HeaderMap } from '@apollo/server'
import { Client, fetchExchange } from '@urql/core'
import { GraphQLError } from 'graphql'
import { graphqlFetch } from 'holdpost/graphql'
import { describe, expect, onTestFinished, test } from 'vitest'
import { until } from '../support/until.js'
import { clientRig, fates } from './rig.js'
import type { Tables } from './tables.js'

const REFUSED = 'review: rejected, refused'
const PARTIAL = 'review: outcome_unknown, partial'
const UNKNOWN = 'review: outcome_unknown, server_error'

async function setUp(serverFor) {
  const rig = await clientRig(serverFor)
  const url = `${rig.origin}/graphql`
  const urql = new Client({ url, exchanges: [fetchExchange], fetch: graphqlFetch(rig.outbox) })
  return { ...rig, mutate: (fields: string) => urql.mutation(`mutation { ${fields} }`, {}).toPromise() }
}

const typeDefs = `
  type Note { id: ID!, errors: [String!] }
  type UserError { field: [String!], message: String! }
  type Payload { note: Note, ok: Boolean!, clientMutationId: ID, userErrors: [UserError!]!, errors: [String!]! }
  type Query { notes: [Note!]! }
  type Mutation { add(title: String): Payload!, scan: Note!, touch: Boolean, fail(code: String, status: Int): Boolean }`

function apolloServer(tables: Tables) {
  const coded = (code?: string, status?: number) =>
    new GraphQLError('Not now', { extensions: { code, http: { status } } })
  function add(_, { title }) {
    const errors = { '': ['A note needs a title'], Odd: ['The tag was left out'] }[title] ?? []
    const note = title === '' ? null : tables.insert('notes', { title })
    const userErrors = errors.map((message) => ({ field: ['title'], message }))
    return { note, ok: !!note, clientMutationId: 1, errors, userErrors }
  }
  const Mutation = {
    add,
    scan: () => tables.insert('notes', { errors: ['Line 3 is empty'] }),
    touch: () => void tables.insert('notes', {}),
    fail: (_, { code, status }) => Promise.reject(coded(code, status)),
  }
  const server = new ApolloServer({ typeDefs, resolvers: { Mutation } })
  const started = server.start()
  onTestFinished(() => server.stop())
  return async (request: Request) => {
    await started
    const { method } = request
    const headers = new HeaderMap(request.headers)
    const answer = await server.executeHTTPGraphQLRequest({
      httpGraphQLRequest: { method, headers, search: '', body: await request.json().catch(() => undefined) },
      context: async () => (tables.isSignedOut ? Promise.reject(coded('UNAUTHENTICATED')) : {}),
    })
    return new Response(answer.body.string, { status: answer.status, headers: [...answer.headers] })
  }
}

/** A stand-in. Hasura answers every error with 200, no `data`, and a code and a path in `extensions`. */
function hasura(tables: Tables) {
  return (request: Request) => {
    if (request.method !== 'POST') return new Response(null, { status: 404 })
    const extensions = tables.isSignedOut ? { code: 'invalid-jwt', path: '$' } : tables.failure
    if (extensions) return Response.json({ errors: [{ extensions, message: 'Not now' }] })
    return Response.json({ data: { add: { note: tables.insert('notes', {}) } } })
  }
}

test.each([
  ['Apollo Server, which answers 500', apolloServer, 500],
  ['Hasura, which answers 200', hasura, 200],
])('on %s, an expired token holds the queue for a sign-in', async (_, server, status) => {
  const { mutate, outbox, tables, alterNextReply } = await setUp(server)
  const statuses = []
  alterNextReply((response) => statuses.push(response.status) && response)
  tables.isSignedOut = true
  const calls = Promise.all(['A', 'B', 'C'].map((title) => mutate(`add(title: "${title}") { note { id } }`)))
  await until(() => outbox.status.needsSignIn)
  expect([statuses, await outbox.receipts()]).toEqual([[status], []])
  tables.isSignedOut = false
  await outbox.resume()
  expect((await calls).map(({ data }) => `${data.add.note.id}`)).toEqual(['41', '42', '43'])
})

test('Hasura’s expired token holds a write that no adapter stored', async () => {
  const { outbox, tables } = await setUp(hasura)
  tables.isSignedOut = true
  await outbox.submit({ entityId: 'a', method: 'POST', url: '/graphql', body: { query: 'mutation { add }' } })
  await outbox.flush()
  expect([await fates(outbox), outbox.status.needsSignIn]).toEqual([['waiting'], true])
})

describe('on Apollo Server', () => {
  const ERRORS = 'userErrors { field message }'
  test.each([
    [`add(title: "") { __typename note { id } ${ERRORS} }`, REFUSED, 'A note needs a title'],
    [`add(title: "") { ok clientMutationId errors ${ERRORS} }`, REFUSED, 'A note needs a title'],
    ['add(title: "") { note { id } errors }', REFUSED, 'A note needs a title'],
    [`add(title: "Odd") { note { id } ${ERRORS} }`, PARTIAL, 'The tag was left out'],
    [`a: add(title: "A") { ${ERRORS} } b: add(title: "") { ${ERRORS} }`, PARTIAL, 'needs a title'],
    [`touch add(title: "") { ${ERRORS} }`, PARTIAL, 'needs a title'],
    [`add(title: "A") { note { id } ${ERRORS} }`, 'committed'],
    ['scan { id errors }', 'committed'],
    ['fail(code: "BAD_USER_INPUT")', REFUSED, 'Not now'],
    ['fail(code: "FORBIDDEN")', REFUSED, 'Not now'],
    ['fail', PARTIAL, 'Not now'],
    ['fail(code: "OUT_OF_STOCK")', PARTIAL, 'Not now'],
    ['touch fail(code: "BAD_USER_INPUT")', PARTIAL, 'Not now'],
    ['a: fail(code: "UNAUTHENTICATED") b: fail(code: "OUT_OF_STOCK")', PARTIAL, 'Not now'],
    ['nothing', REFUSED, 'Cannot query field'],
  ])('%s is %s', async (fields, fate, words) => {
    const { mutate, afterReload } = await setUp(apolloServer)
    const later = await afterReload(1, () => mutate(fields))
    const explanations = (await later.list()).map(({ review }) => review.explanation)
    expect(await fates(later)).toEqual([fate])
    expect(explanations).toEqual(words ? [expect.stringContaining(words)] : [])
    expect(`${explanations}`).not.toContain('{')
  })

  test.each(['fail(status: 401)', 'fail(code: "FORBIDDEN", status: 401)'])(
    '%s waits for a sign-in',
    async (fields) => {
      const { mutate, afterReload } = await setUp(apolloServer)
      const later = await afterReload(1, () => mutate(fields))
      expect([await fates(later), later.status.needsSignIn]).toEqual([['waiting'], true])
    },
  )

  test('a caller who waits gets the payload with its userErrors', async () => {
    const { mutate, outbox } = await setUp(apolloServer)
    const { data } = await mutate(`add(title: "") { note { id } ${ERRORS} }`)
    expect([data.add.userErrors.length, await fates(outbox)]).toEqual([1, ['rejected']])
  })
})

test.each([
  ['jwt-invalid-claims', '$', 'committed'],
  ['jwt-missing-role-claims', '$', 'committed'],
  ['invalid-headers', '$', 'committed'],
  ['access-denied', '$', 'committed'],
  ['rate-limit-exceeded', '$', 'committed'],
  ['postgres-max-connections-error', '$', 'committed'],
  ['validation-failed', '$.selectionSet.second', REFUSED],
  ['constraint-violation', '$.selectionSet.add.args.objects', REFUSED],
  ['constraint-violation', '$.selectionSet.second.args.objects', PARTIAL],
  ['unexpected', '$', UNKNOWN],
  ['postgres-error', '$', UNKNOWN],
  ['remote-schema-error', '$', UNKNOWN],
  ['time-limit-exceeded', '$', UNKNOWN],
])('on Hasura, a write that once gets %s at %s is %s', async (code, path, fate) => {
  const { mutate, afterReload, tables } = await setUp(hasura)
  tables.failure = { code, path }
  const later = await afterReload(1, () => mutate('add { note { id } } second'))
  expect(later.status.needsSignIn).toBe(/jwt|headers|access/.test(code))
  tables.failure = undefined
  await later.resume()
  await later.flush()
  expect([await fates(later), tables.notes.length]).toEqual([[fate], fate === 'committed' ? 1 : 0])
})
