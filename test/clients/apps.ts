import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client'
import { PostgrestClient } from '@supabase/postgrest-js'
import { createTRPCClient, httpBatchLink, httpLink } from '@trpc/client'
import { Client, fetchExchange } from '@urql/core'
import type { Outbox } from 'holdpost'
import { graphqlFetch } from 'holdpost/graphql'
import { postgrestFetch } from 'holdpost/postgrest'
import { outboxLink } from 'holdpost/trpc'
import transformer from 'superjson'

/** One app, written for each client. A call gives the record, or throws the client's own error. */
export interface App {
  create(title: string, localId?: string, signal?: AbortSignal): Promise<{ id: unknown; title: string }>
  rename(id: unknown, title: string): Promise<unknown>
  comment(noteId: unknown, text: string): Promise<unknown>
  list(): Promise<unknown[]>
}

export const CREATE = 'mutation CreateNote($input: NoteInput!) { createNote(input: $input) { id title } }'
const RENAME =
  'mutation Rename($id: ID!, $title: String!) { renameNote(id: $id, title: $title) { id title } }'
const COMMENT =
  'mutation Comment($noteId: ID!, $text: String!) { addComment(noteId: $noteId, text: $text) { id } }'
const LIST = '{ notes { id title } }'

function dataOf({ data, error }: { data?; error? }) {
  if (error) throw error
  return data
}

function urql(outbox: Outbox, origin: string): App {
  const fetch = graphqlFetch(outbox)
  const client = new Client({
    url: `${origin}/graphql`,
    exchanges: [fetchExchange],
    fetch,
    preferGetMethod: false,
  })
  return {
    create: (title, id, signal) =>
      new Promise((resolve, reject) => {
        const { unsubscribe } = client
          .mutation(CREATE, { input: { id, title } }, id && fetch.context({ creates: id }))
          .subscribe(({ data, error }) => (error ? reject(error) : resolve(data.createNote)))
        signal?.addEventListener('abort', () => reject(unsubscribe()))
      }),
    rename: (id, title) => client.mutation(RENAME, { id, title }).then(dataOf),
    comment: (noteId, text) => client.mutation(COMMENT, { noteId, text }).then(dataOf),
    list: async () => dataOf(await client.query(LIST, {})).notes,
  }
}

function apollo(outbox: Outbox, origin: string): App {
  const fetch = graphqlFetch(outbox)
  const client = new ApolloClient({
    cache: new InMemoryCache(),
    link: new HttpLink({ uri: `${origin}/graphql`, fetch }),
  })
  const mutate = (text, variables, context?) =>
    client.mutate({ mutation: gql(text), variables, context }).then(dataOf)
  return {
    async create(title, id, signal) {
      const context = { ...(id && fetch.context({ creates: id })), fetchOptions: { signal } }
      return (await mutate(CREATE, { input: { title } }, context)).createNote
    },
    rename: (id, title) => mutate(RENAME, { id, title }),
    comment: (noteId, text) => mutate(COMMENT, { noteId, text }),
    list: async () => dataOf(await client.query({ query: gql(LIST), fetchPolicy: 'no-cache' })).notes,
  }
}

export function trpcClient(outbox: Outbox, http: { url: string }, options?, lastLink = httpBatchLink) {
  return createTRPCClient({
    links: [outboxLink(outbox, (fetch) => httpLink({ ...http, fetch }), options), lastLink(http)],
  })
}

function trpc(outbox: Outbox, origin: string): App {
  const { note } = trpcClient(outbox, { url: `${origin}/trpc`, transformer })
  return {
    create: (title, creates, signal) =>
      note.create.mutate({ title }, { context: { holdpost: { creates } }, signal }),
    rename: (id, title) => note.rename.mutate({ id, title }),
    comment: (noteId, text) => note.comment.mutate({ noteId, text }),
    list: () => note.list.query(),
  }
}

export function postgrestClient(outbox: Outbox, origin: string, options = {}, headers = {}) {
  const url = `${origin}/rest/v1`
  return new PostgrestClient(url, {
    fetch: postgrestFetch(outbox, { url, ...options }),
    headers,
    retry: false,
  })
}

function postgrest(outbox: Outbox, origin: string): App {
  const db = postgrestClient(outbox, origin)
  return {
    create: async (title, id, signal) =>
      dataOf(await db.from('notes').insert({ id, title }).select().abortSignal(signal).single()),
    rename: async (id, title) => dataOf(await db.from('notes').update({ title }).eq('id', id)),
    comment: async (note_id, text) => dataOf(await db.from('comments').insert({ note_id, text })),
    list: async () => dataOf(await db.from('notes').select()),
  }
}

export const apps = { urql, apollo, trpc, postgrest }

/** Nothing is awaited, since offline no call ends. */
export function createEditAndComment(app: App, outbox: Outbox) {
  const id = outbox.newId()
  return Promise.allSettled([app.create('Roof', id), app.rename(id, 'Roof, north'), app.comment(id, 'Leaks')])
}
