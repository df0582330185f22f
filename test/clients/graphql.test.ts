import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client'
import { BatchHttpLink } from '@apollo/client/link/batch-http'
import { Client, fetchExchange } from '@urql/core'
import { graphqlFetch } from 'holdpost/graphql'
import { expect, test } from 'vitest'
import { operationIn } from '../../src/clients/graphql-operation.js'
import { CREATE } from './apps.js'
import { graphqlServer } from './graphql-server.js'
import { clientRig, fates, queued } from './rig.js'

async function setUp(options = {}, plugins = []) {
  const rig = await clientRig((tables) => graphqlServer(tables, plugins))
  const url = `${rig.origin}/graphql`
  const fetch = graphqlFetch(rig.outbox, options)
  const urql = new Client({ url, exchanges: [fetchExchange], fetch, preferGetMethod: false })
  const apollo = (Link = HttpLink) =>
    new ApolloClient({ cache: new InMemoryCache(), link: new Link({ uri: url, fetch }) })
  const post = (body) =>
    fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    })
  return { ...rig, url, fetch, urql, apollo, post }
}
const ROOF = { input: { title: 'Roof' } }
const create = 'createNote(input: { title: "Roof" })'

test('Apollo’s optimistic result stands while the write waits', async () => {
  const { apollo, outbox, device } = await setUp()
  const client = apollo()
  device.setOnline(false)
  const optimisticResponse = { createNote: { __typename: 'Note', id: 'new', title: 'Roof' } }
  const call = client.mutate({ mutation: gql(CREATE), variables: ROOF, optimisticResponse })
  const notes = () => Object.keys(client.cache.extract(true)).filter((key) => key.startsWith('Note:'))
  await queued(outbox, 1)
  await device.clock.advance(60_000)
  expect(notes()).toEqual(['Note:new'])
  device.setOnline(true)
  await call
  expect(notes()).toEqual(['Note:41'])
})

test.each([
  ['a field that the schema lacks', 'mutation { nothing }', 'review: rejected, refused', 0],
  ['a sign-in error with status 401', 'mutation { publish(status: 401) }', 'waiting', 0],
  ['a sign-in error from the first of two fields', `mutation { publish ${create} { id } }`, 'waiting', 0],
  [
    'a sign-in error from the second',
    `mutation { ${create} { id } publish(status: 401) }`,
    'review: outcome_unknown, partial',
    1,
  ],
  [
    'a sign-in error inside the result',
    `mutation { ${create} { owner } }`,
    'review: outcome_unknown, partial',
    1,
  ],
])('%s is judged after a reload, and nothing that ran goes again', async (_, text, fate, effects) => {
  const { urql, afterReload, tables } = await setUp()
  const later = await afterReload(1, () => urql.mutation(text, {}))
  expect([await fates(later), later.status.needsSignIn]).toEqual([[fate], fate === 'waiting'])
  await later.resume()
  await later.flush()
  expect(tables.effects).toHaveLength(effects)
})

test('a 200 that is no GraphQL answer is no commit', async () => {
  const { urql, afterReload, alterNextReply } = await setUp()
  alterNextReply(() => Response.json({ ok: true }))
  expect(await fates(await afterReload(1, () => urql.mutation(CREATE, ROOF)))).toEqual([
    'review: outcome_unknown, partial',
  ])
})

test.each([
  ['mutation { made: createNote(input: { title: "A" }) { id } __typename }', '42'],
  ['mutation { noteCreate(input: { title: "A" }) { __typename note { id } } }', '42'],
  ['mutation { addComment(noteId: 41, text: "A") { note { id } } }', undefined],
  [`mutation { a: ${create} { id } b: ${create} { id } }`, undefined],
])('the id that %s created is %s', async (text, id) => {
  const { urql, fetch, outbox, tables } = await setUp()
  tables.insert('notes', { title: 'Parent' })
  const creates = outbox.newId()
  await urql.mutation(text, {}, fetch.context({ creates }))
  expect([await fates(outbox), await outbox.serverId(creates)]).toEqual([['committed'], id])
})

test('an answer that is an event stream reaches the caller, and is no commit', async () => {
  const { urql, outbox, tables } = await setUp()
  const fetchOptions = { headers: { accept: 'text/event-stream' } }
  const { error } = await urql.mutation(CREATE, { input: { title: '' } }, { fetchOptions })
  expect([error.message, tables.effects]).toEqual(['[GraphQL] A note needs a title', []])
  expect(await outbox.receipts()).toMatchObject([{ outcome: 'discarded', inDoubt: true }])
})

test('an upload is stored, with a local id in its variables', async () => {
  const { urql, fetch, outbox, afterReload, tables } = await setUp()
  const noteId = outbox.newId()
  const attach = 'mutation ($noteId: ID!, $file: File!) { attach(noteId: $noteId, file: $file) { id } }'
  await afterReload(2, () =>
    Promise.all([
      urql.mutation(CREATE, ROOF, fetch.context({ creates: noteId })),
      urql.mutation(attach, { noteId, file: new File(['Grüße'], 'a.txt') }),
    ]),
  )
  expect(tables.comments).toEqual([{ id: 42, note_id: 41, text: 'Grüße' }])
})

test('an upload that creates a record does not send that record’s local id', async () => {
  const { urql, fetch, outbox, sent } = await setUp()
  const own = outbox.newId()
  const attach = 'mutation ($file: File!) { attach(noteId: 7, file: $file) { id } }'
  await urql.mutation(attach, { own, file: new File(['A'], 'a.txt') }, fetch.context({ creates: own }))
  expect([await outbox.serverId(own), sent[0].body.includes(own)]).toEqual(['41', false])
})

test('a local id in the document’s text is refused by name', async () => {
  const { urql, outbox, sent } = await setUp()
  const text = `mutation { addComment(noteId: "${outbox.newId()}", text: "A") { id } }`
  expect((await urql.mutation(text, {})).error.message).toContain('Give it as a variable')
  expect([await fates(outbox), sent]).toEqual([[], []])
})

test('a persisted document whose second field wants a sign-in does not run its first again', async () => {
  const query = `mutation { ${create} { id } publish }`
  const persisted = { onParams: ({ setParams }) => setParams({ query }) }
  const { post, afterReload, tables } = await setUp({ persistedMutations: ['Both'] }, [persisted])
  const later = await afterReload(1, () => post({ documentId: '1', operationName: 'Both' }))
  await later.resume()
  await later.flush()
  expect([await fates(later), tables.notes.length]).toEqual([['review: outcome_unknown, partial'], 1])
})

test('in Apollo’s batch, each mutation is one operation, and each call gets its own result', async () => {
  const { apollo, outbox } = await setUp()
  const client = apollo(BatchHttpLink)
  const results = await Promise.allSettled([
    client.mutate({ mutation: gql(CREATE), variables: { input: { title: '' } } }),
    client.query({ query: gql('{ __typename }') }),
    client.mutate({ mutation: gql(CREATE), variables: ROOF }),
  ])
  expect(results).toMatchObject([
    { reason: { name: 'CombinedGraphQLErrors', message: 'A note needs a title' } },
    { value: { data: { __typename: 'Query' } } },
    { value: { data: { createNote: { id: '41' } } } },
  ])
  expect(await fates(outbox)).toEqual(['discarded', 'committed'])
})

test('of a document with two operations, the named one counts', async () => {
  const { post, outbox } = await setUp()
  const query = `query List { notes { id } } ${CREATE}`
  await post({ query, operationName: 'List' })
  await post({ query, operationName: 'CreateNote', variables: ROOF })
  expect(await outbox.receipts()).toMatchObject([{ meta: { name: 'CreateNote' }, outcome: 'committed' }])
})

test.each([
  ['# mutation A {\n{ a }', { type: 'query' }],
  ['query mutation { a(text: "} mutation B {") }', { type: 'query', name: 'mutation' }],
  ['fragment F on Note { a(text: """ " } \\""" """) } mutation @live { ...F }', { type: 'mutation' }],
  ['mutation Save($a: In = { b: ")" }) @live { a }', { type: 'mutation', name: 'Save' }],
  ['query A { a } mutation B { b }', undefined],
])('the operation in %j is %j', (document, operation) => {
  expect(operationIn(document, undefined)).toEqual(operation)
})

test('a persisted document is stored only if it is listed as a mutation', async () => {
  const documents = { CreateNote: CREATE, List: 'query List { notes { id } }' }
  const persisted = {
    onParams: ({ params: { documentId, ...params }, setParams }) =>
      setParams({ ...params, query: documents[documentId] }),
  }
  const { post, afterReload, tables } = await setUp({ persistedMutations: ['CreateNote'] }, [persisted])
  expect(await (await post({ documentId: 'List', operationName: 'List' })).json()).toEqual({
    data: { notes: [] },
  })
  const later = await afterReload(1, () =>
    post({ documentId: 'CreateNote', operationName: 'CreateNote', variables: ROOF }),
  )
  expect([await fates(later), tables.notes.length]).toEqual([['committed'], 1])
})

test.each([
  ['mutation In($password: String) { signIn(password: $password) }', { password: 'hunter2' }],
  ['mutation In($p: String) { signIn(password: $p) }', { p: 'hunter2' }],
  ['mutation In { signIn(password: "hunter2") }', {}],
  [
    'mutation In($email: String, $code: String) { signIn(email: $email, code: $code) }',
    { email: 'a@b.c', code: '123456' },
  ],
])('%s is never stored', async (text, variables) => {
  const { apollo, outbox } = await setUp()
  expect((await apollo().mutate({ mutation: gql(text), variables })).data).toEqual({ signIn: true })
  expect(await fates(outbox)).toEqual([])
})

test('offline, a one-time code fails by name, and a booking’s code is stored', async () => {
  const { post, outbox, device } = await setUp()
  device.setOnline(false)
  const call = (name) =>
    post({ query: `mutation ($c: String) { ${name}(code: $c) }`, variables: { c: '123456' } })
  await expect(call('verifyOtp')).rejects.toThrow(/'code'.*submit/)
  call('book').catch(() => {})
  await queued(outbox, 1)
})

test('covers leaves a mutation out, or gives its options, and an async one keeps the order', async () => {
  const covers = async ({ variables: { input } }) => {
    if (input.title === 'A') await new Promise((resolve) => setImmediate(resolve))
    return input.title !== 'Now' && { meta: { screen: input.title } }
  }
  const { urql, outbox, tables } = await setUp({ covers })
  await Promise.all(['A', 'B'].map((title) => urql.mutation(CREATE, { input: { title } })))
  await urql.mutation(CREATE, { input: { title: 'Now' } })
  expect(tables.notes.map(({ title }) => title)).toEqual(['A', 'B', 'Now'])
  const metas = (await outbox.receipts()).map(({ meta }) => `${meta.name} ${meta.screen}`)
  expect(metas.sort()).toEqual(['CreateNote A', 'CreateNote B'])
})

test('Apollo’s context gives a call its options, and adds no header to the request', async () => {
  const { apollo, fetch, outbox, device } = await setUp()
  await outbox.pause()
  const context = fetch.context({ entityId: 'ghi chú/1', expiresAt: new Date(device.clock.now() + 5) })
  apollo()
    .mutate({ mutation: gql(CREATE), variables: ROOF, context })
    .catch(() => {})
  await queued(outbox, 1)
  const [{ headers, ...operation }] = await outbox.list({ withBodies: true })
  expect(operation).toMatchObject({ entityId: 'ghi chú/1', expiresAt: device.clock.now() + 5 })
  expect(Object.keys(headers)).toEqual(['accept', 'content-type'])
})

test('bad options are refused by name', async () => {
  const { outbox, fetch } = await setUp()
  expect(() => graphqlFetch({})).toThrow('createOutbox')
  expect(() => graphqlFetch(outbox, { cover: () => true })).toThrow("no option 'cover'")
  expect(() => graphqlFetch(outbox, { covers: ['/graphql'] })).toThrow('covers must be a function')
  expect(() => graphqlFetch(outbox, { persistedMutations: 'Save' })).toThrow('persistedMutations')
  expect(() => fetch.context({ create: 'x' })).toThrow("no option 'create'")
  expect(() => fetch.context({ meta: 'x' })).toThrow('meta')
})

test.each([
  ['yes', "covers gave 'yes'"],
  [{ whenQueued: 'accepted' }, "no option 'whenQueued'"],
  [{ creates: 'note-1' }, 'creates must be an id from newId()'],
])(
  'a covers that gives %j fails that call alone, and nothing is stored or sent for it',
  async (result, words) => {
    const results = [result]
    const { urql, outbox, sent } = await setUp({ covers: () => results.pop() })
    expect((await urql.mutation(CREATE, ROOF)).error.message).toContain(words)
    await urql.mutation(CREATE, ROOF)
    expect([await fates(outbox), sent.length]).toEqual([['committed'], 1])
  },
)
