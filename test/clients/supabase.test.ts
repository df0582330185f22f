import { PostgrestClient } from '@supabase/postgrest-js'
import { createClient } from '@supabase/supabase-js'
import { transformSync } from 'esbuild'
import { postgrestFetch } from 'holdpost/postgrest'
import { expect, onTestFinished, test } from 'vitest'
import { deviceFor } from '../outbox/rig.js'
import { blocksOf, sectionOf } from '../package/samples.js'
import { until } from '../support/until.js'
import { postgrestServer } from './postgrest-server.js'
import { fates, queued } from './rig.js'
import { createTables } from './tables.js'

const project = 'https://project.example.com'
const apikey = 'public-key'
const [{ code }] = blocksOf(sectionOf('docs/graphql-trpc-supabase.md', 'Supabase and PostgREST'))
const sample = transformSync(code.replace(/^import .*|^export /gm, ''), { loader: 'ts' }).code

const sessionOf = (id: string, expires_in: number, access_token = `${id}-token`) => ({
  access_token,
  refresh_token: 'refresh',
  expires_in,
  expires_at: Math.floor(Date.now() / 1000) + expires_in,
  user: { id },
})

/** A project whose policy shows the notes to Ann's token alone. No request leaves the process. */
function setUp() {
  const tables = createTables()
  tables.notes.push({ id: 7 })
  const [forAnn, forOthers] = [postgrestServer(tables), postgrestServer(createTables())]
  const tokens = []
  const server = (request: Request) => {
    const token = request.headers.get('authorization')?.replace('Bearer ', '')
    if (request.method !== 'HEAD') tokens.push(token)
    if (token === 'revoked') return Response.json({ code: 'PGRST301', message: 'Bad JWT' }, { status: 401 })
    return token === 'ann-token' ? forAnn(request) : forOthers(request)
  }
  const device = deviceFor(server, { covers: undefined })

  /** Runs the manual's sample, with this session in the browser's storage. */
  function openApp(session?: object, signInServerIsBack: Promise<unknown> = Promise.resolve()) {
    const stored = new Map([['sb-project-auth-token', JSON.stringify(session)]])
    const storage = {
      getItem: (key) => stored.get(key) ?? null,
      setItem: (key, value) => void stored.set(key, value),
      removeItem: (key) => void stored.delete(key),
    }
    const options = {
      auth: { storage, autoRefreshToken: false },
      global: { fetch: () => signInServerIsBack.then(() => Response.json(sessionOf('ann', 3600))) },
      // Node 20 has no WebSocket, and nothing here opens one.
      realtime: { transport: class {} },
    }
    const scope = {
      project,
      apikey,
      userId: 'ann',
      PostgrestClient,
      postgrestFetch,
      createOutbox: device.open,
      createClient: (url, key) => createClient(url, key, options),
    }
    return new Function(...Object.keys(scope), `${sample}; return { supabase, outbox, writes }`)(
      ...Object.values(scope),
    )
  }
  return { tables, tokens, device, openApp }
}

test('offline with an expired token, a write is stored while the refresh still hangs', async () => {
  const { openApp, device, tables, tokens } = setUp()
  let reconnect: (value?: unknown) => void
  device.setOnline(false)
  const { writes, outbox } = openApp(
    sessionOf('ann', -60, 'expired'),
    new Promise((resolve) => {
      reconnect = resolve
    }),
  )
  onTestFinished(() => reconnect())
  const call = Promise.resolve(writes.from('notes').insert({ id: outbox.newId(), title: 'Roof' }))
  await queued(outbox, 1)
  reconnect()
  device.setOnline(true)
  expect([(await call).error, tables.notes.length, tokens]).toEqual([null, 2, ['ann-token']])
})

test.each([
  ['nobody', undefined],
  ['someone else', sessionOf('bob', 3600)],
])('while %s is signed in, a delete waits, and goes after Ann’s sign-in', async (_, session) => {
  const { openApp, device, tables, tokens } = setUp()
  const { writes, outbox, supabase } = openApp(session)
  const call = Promise.resolve(writes.from('notes').delete().eq('id', 7))
  await queued(outbox, 1)
  await outbox.flush()
  expect([await fates(outbox), tokens]).toEqual([['waiting'], []])
  await supabase.auth.signInWithPassword({ email: 'ann@example.com', password: 'a' })
  await device.clock.advance(600_000)
  await call
  expect([await fates(outbox), tables.notes]).toEqual([['committed'], []])
})

test('a token that the server refuses holds the queue until supabase-js has another', async () => {
  const { openApp, tables } = setUp()
  const { writes, outbox, supabase } = openApp(sessionOf('ann', 3600, 'revoked'))
  const call = Promise.resolve(writes.from('notes').delete().eq('id', 7))
  await until(() => outbox.status.needsSignIn)
  await supabase.auth.refreshSession()
  expect([(await call).error, tables.notes]).toEqual([null, []])
})

test('a tokenFor that falls back to the public key sends nothing', async () => {
  const { device, tokens } = setUp()
  const headers = () => ({ apikey, Authorization: `Bearer ${apikey}` })
  const outbox = device.open({ user: 'ann', origins: [project], headers })
  const url = `${project}/rest/v1`
  const writes = new PostgrestClient(url, { fetch: postgrestFetch(outbox, { url }) })
  void writes.from('notes').delete().eq('id', 7).then()
  await queued(outbox, 1)
  await outbox.flush()
  expect([await fates(outbox), tokens]).toEqual([['waiting'], []])
  expect(outbox.status.problem).toContain('signed-in user')
})
