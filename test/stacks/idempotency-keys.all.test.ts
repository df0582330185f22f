import { createHash, randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { appendFile, rm, writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { type Postgres, startPostgres } from '../support/postgres.js'
import { until } from '../support/until.js'
import { startDjango } from './rig/backends.js'
import { makeStackFolder, shareDevices } from './rig/device.js'
import { writePython } from './rig/manual.js'
import type { Stack } from './rig/stack.js'
import { create } from './scenarios.js'

const CSRF_TOKEN = 'a'.repeat(32)

async function startKeyed(folder: string, settings = '') {
  await writePython('docs/idempotency-keys.md', folder)
  await appendFile(join(folder, 'settings.py'), settings)
  return startDjango(folder, 'keyed_views')
}

let postgres: Postgres
beforeAll(async () => {
  postgres = await startPostgres()
})
afterAll(() => postgres?.stop())

async function postgresSettings(): Promise<string> {
  const { hostname, port, username, password, pathname } = new URL(await postgres.createDatabase())
  const database = { HOST: hostname, PORT: port, USER: username, PASSWORD: password, NAME: pathname.slice(1) }
  return `DATABASES["default"] = ${JSON.stringify({ ENGINE: 'django.db.backends.postgresql', ...database })}\n`
}

async function start(database: string) {
  const folder = await makeStackFolder()
  const settings = database === 'PostgreSQL' ? await postgresSettings() : ''
  const { port, backend } = await startKeyed(
    folder,
    `${settings}MIDDLEWARE.insert(0, "keyed_views.mark_arrivals")`,
  )
  const url = `http://127.0.0.1:${port}/api/groups`

  async function signIn(username: string) {
    const headers = { cookie: `csrftoken=${CSRF_TOKEN}`, 'x-csrftoken': CSRF_TOKEN }
    const body = new URLSearchParams({ username, password: 'secret' })
    const response = await fetch(new URL('/login', url), {
      method: 'POST',
      headers,
      body,
      redirect: 'manual',
    })
    const session = /sessionid=\w+/.exec(response.headers.get('set-cookie'))[0]
    return { ...headers, cookie: `${headers.cookie}; ${session}` }
  }
  const ann = await signIn('ann')

  async function post(key: string, form: string | Blob, headers = {}) {
    const response = await fetch(url, {
      method: 'POST',
      headers: { ...ann, 'idempotency-key': `"${key}"`, ...headers },
      body: typeof form === 'string' ? new URLSearchParams(form) : form,
    })
    return {
      status: response.status,
      body: await response.text(),
      etag: response.headers.get('etag'),
      cookie: response.headers.get('set-cookie'),
      isReplayed: response.headers.get('idempotent-replayed') === 'true',
    }
  }

  /** Ends the connection four bytes early, and gives what still came back. */
  function postCut(key: string, form: string): Promise<string> {
    const headers = {
      ...ann,
      host: '127.0.0.1',
      'idempotency-key': `"${key}"`,
      'content-type': 'application/x-www-form-urlencoded',
      'content-length': form.length,
    }
    const head = Object.entries(headers).map(([name, value]) => `${name}: ${value}\r\n`)
    return text(
      connect(port, '127.0.0.1').end(`POST /api/groups HTTP/1.1\r\n${head.join('')}\r\n${form.slice(0, -4)}`),
    )
  }

  const put = (file: string) => writeFile(join(folder, file), '')
  const appears = (file: string) => until(() => existsSync(join(folder, file)))
  /** Gives the write once its view has written, and the function that lets the view go on. */
  async function postAndHold(key: string, form: string) {
    await Promise.all([put('hold'), rm(join(folder, 'running'), { force: true })])
    const first = post(key, form).catch((error) => error)
    await appears('running')
    return { first, release: () => rm(join(folder, 'hold')) }
  }
  const effects = async () => (await fetch(url)).json()
  return { backend, signIn, post, postCut, postAndHold, put, appears, effects }
}

describe.each(['SQLite', 'PostgreSQL'])("the manual's middleware on %s", (database) => {
  test('gives a copy the stored answer, and only to the same user and request', async () => {
    const { post, signIn, effects } = await start(database)
    const first = await post('k', 'name=One')
    expect(first).toMatchObject({ status: 201, etag: '"1"', isReplayed: false })
    expect(first.cookie).toContain('renewed')
    expect(await post('k', 'name=One')).toEqual({ ...first, cookie: null, isReplayed: true })
    expect(await post('k', 'name=Other')).toMatchObject({ status: 422, isReplayed: false })
    expect(await post('k', 'name=Bobs', await signIn('bob'))).toMatchObject({ status: 201 })
    expect(await post('k', 'name=One', { cookie: '' })).toMatchObject({ status: 401 })
    expect(await post('k'.repeat(256), 'name=Long')).toMatchObject({ status: 400 })

    for (const isReplayed of [false, true]) {
      expect(await post('invalid', 'name=')).toMatchObject({ status: 400, isReplayed })
      expect(await post('stream', 'name=Stream&stream')).toMatchObject({ body: '[1,2]', isReplayed })
    }

    // Twice what Django lets into memory.
    const photo = randomBytes(5 * 2 ** 20)
    const form = new FormData()
    form.set('name', 'Photo')
    form.set('file', new File([photo], 'photo.jpg'))
    const encoded = new Response(form)
    const [type, body] = [{ 'content-type': encoded.headers.get('content-type') }, await encoded.blob()]
    for (const _ of [1, 2]) {
      const { files } = JSON.parse((await post('photo', body, type)).body)
      expect(files).toEqual([createHash('sha256').update(photo).digest('hex')])
    }
    expect(await effects()).toEqual(['One', 'Bobs', 'Stream', 'Photo'])
  })

  test('leaves nothing of a cut upload, a 500, a stale CSRF token or a crash', async () => {
    const { backend, post, postCut, postAndHold, put, effects } = await start(database)
    expect(await postCut('k', 'name=WholeName')).toMatch(/^HTTP\/1.1 408/)
    await put('throw')
    expect(await post('k', 'name=WholeName')).toMatchObject({ status: 500 })
    expect(await post('k', 'name=WholeName', { 'x-csrftoken': 'b'.repeat(32) })).toMatchObject({
      status: 403,
    })
    const { release } = await postAndHold('k', 'name=WholeName')
    await backend.stop('SIGKILL')
    await release()
    await backend.startAgain()
    expect(await effects()).toEqual([])

    expect(await post('k', 'name=WholeName')).toMatchObject({ status: 201, isReplayed: false })
    expect(await effects()).toEqual(['WholeName'])
  })

  test('runs one of two copies at once, and the second if the first fails', async () => {
    const { post, postAndHold, put, appears, effects } = await start(database)
    async function twoCopies(name: string) {
      const { first, release } = await postAndHold(name, `name=${name}`)
      const second = post(name, `name=${name}`, { arrival: name })
      await appears(name)
      await release()
      return Promise.all([first, second])
    }
    const [first, second] = await twoCopies('Works')
    expect(second).toMatchObject({ status: 201, body: first.body, isReplayed: true })
    await put('throw')
    expect(await twoCopies('Fails')).toMatchObject([{ status: 500 }, { status: 201, isReplayed: false }])
    expect(await effects()).toEqual(['Works', 'Fails'])
  })
})

const startDevice = shareDevices()

test('the client sends a POST again by itself, and it takes effect once', async () => {
  const keyed: Stack = {
    lapse: 401,
    firstEtag: '"1"',
    options: { idempotencyWindowMs: 30 * 86_400_000, backoff: { initialMs: 50, maxMs: 200 } },
    start: startKeyed,
  }
  const { link, exchanges, database, submit, outcomes, status, afterNextCommit, signInAgain } =
    await startDevice(keyed)

  link.set({ loseReplies: true, times: 1 })
  expect(await outcomes([await submit(create('Reply lost'))])).toEqual(['committed'])
  await afterNextCommit('throw')
  expect(await outcomes([await submit(create('Threw'))])).toEqual(['committed'])
  link.set({ repeatRequests: true, times: 1 })
  expect(await outcomes([await submit(create('Repeated'))])).toEqual(['committed'])
  link.set({ loseReplies: true, times: 1 })
  expect(await outcomes([await submit(create(''))])).toEqual(['review: rejected'])

  database.endSessions()
  const id = await submit(create('Lapsed'))
  await expect.poll(status).toMatchObject({ needsSignIn: true })
  await signInAgain()
  expect(await outcomes([id])).toEqual(['committed'])

  expect(database.effects()).toEqual([
    'create Reply lost',
    'create Threw',
    'create Repeated',
    'create Lapsed',
  ])
  expect(exchanges.filter(({ outcome }) => outcome === 'reply_lost')).toHaveLength(2)
  expect(exchanges).toContainEqual(expect.objectContaining({ method: 'POST', status: 500 }))
})
