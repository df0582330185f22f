import { once } from 'node:events'
import { createServer, request, type ServerResponse } from 'node:http'
import { describe, expect, onTestFinished, test } from 'vitest'
import { bundle } from '../support/bundle.js'
import { listen } from '../support/serve.js'
import { makeStackFolder } from './rig/device.js'
import { GUIDE, startGateway, startGuideNginx } from './rig/gateway.js'
import { shareSites, signInAnn, startGuideDjango, type Tab } from './rig/gateway-site.js'
import { codeOf } from './rig/manual.js'

const script = await bundle({ source: codeOf(GUIDE, 'ts')[0] }, { globalName: 'guide' })
const startSite = shareSites()

test("the guide's code starts offline, and drains each user's queue as that user", async () => {
  const { link, database, openTab } = await startSite({
    startApp: (folder) => startGuideDjango(folder, 'guide_views'),
    behindNginx: true,
    keepsSlashes: true,
  })
  const signInAs = (tab: Tab, username: string) =>
    tab.evaluate(async (username) => {
      await fetch('/login')
      const csrfmiddlewaretoken = /csrftoken=(\w+)/.exec(document.cookie)[1]
      const body = new URLSearchParams({ username, password: 'secret', csrfmiddlewaretoken })
      await fetch('/login', { method: 'POST', body })
    }, username)
  const statusOf = (tab: Tab) => () => tab.evaluate(() => guide.outbox.status)
  const addNote = (tab: Tab, title: string) =>
    tab.evaluate((title) => guide.addNote(title, 'Text', new File(['Pixels'], `${title}.jpg`)), title)
  const DRAINED = { ready: true, pending: 0, sending: 0, needsReview: 0 }

  const [anns, bobs, annsAgain, nobodys] = [
    await openTab(),
    await openTab(),
    await openTab(),
    await openTab(),
  ]
  await signInAs(anns, 'ann')
  database.endSessions()
  // A request that finds the session gone must not take the user's cookie.
  expect(await anns.evaluate(async () => (await fetch('/api/me')).status)).toBe(403)
  link.goDown()
  await anns.evaluate(script)
  await addNote(anns, 'Anns')
  await expect.poll(statusOf(anns)).toMatchObject({ link: 'offline', pending: 2 })
  link.comeUp()
  await expect.poll(statusOf(anns)).toMatchObject({ needsSignIn: true, pending: 2 })

  await signInAs(bobs, 'bob')
  await anns.evaluate(() => guide.outbox.resume())
  await bobs.evaluate(script)
  await addNote(bobs, 'Bobs')
  await expect.poll(database.effects).toEqual(['create Bobs', 'attach Bobs.jpg'])
  await expect.poll(statusOf(bobs)).toMatchObject(DRAINED)

  await bobs.evaluate(() => fetch('/logout'))
  await expect(nobodys.evaluate(script)).rejects.toThrow('Nobody is signed in')

  await signInAs(annsAgain, 'ann')
  await annsAgain.evaluate(script)
  await expect.poll(statusOf(annsAgain)).toMatchObject(DRAINED)
  expect(database.effects()).toEqual(['create Bobs', 'attach Bobs.jpg', 'create Anns', 'attach Anns.jpg'])
  expect(database.photos()).toMatchObject([
    { note: 1, name: 'Bobs.jpg' },
    { note: 2, name: 'Anns.jpg' },
  ])
  const appWrites = link.writes.filter(({ path }) => /notes|photos/.test(path))
  expect(new Set(appWrites.map(({ namesTry }) => namesTry))).toEqual(new Set([true]))
})

test("the guide's mixin takes one's own saves in a row, and stops those that would overwrite a colleague's", async () => {
  const { link, database, openTab } = await startSite({
    startApp: (folder) => startGuideDjango(folder, 'guide_views'),
    behindNginx: true,
    keepsSlashes: true,
  })
  const tab = await openTab()
  await tab.evaluate((options) => start(options), await signInAnn(tab))
  const endingsOf = (ids: string[]) => () =>
    tab.evaluate((ids) => Promise.all(ids.map(async (id) => (await endingOf(id))?.outcome)), ids)

  link.goDown()
  const own = await tab.evaluate(async () => {
    const id = outbox.newId()
    const draft = outbox.draft(`note/${id}`)
    const url = `/api/notes/${id}/`
    const writes = [
      { method: 'POST', url: '/api/notes/', creates: id },
      { method: 'PUT', url },
      { method: 'PATCH', url },
      { method: 'PUT', url },
    ]
    const ids = []
    for (const write of writes) {
      // Django trims the text, so what it stores is not what was sent.
      await draft.set({ title: `Save ${ids.length}`, text: 'All is well. '.repeat(50) })
      ids.push((await draft.submit(write)).operationId)
    }
    return ids
  })
  link.comeUp()
  await expect.poll(endingsOf(own)).toEqual(own.map(() => 'committed'))

  for (const method of ['PUT', 'PATCH', 'DELETE']) {
    const late = await tab.evaluate(async (method) => {
      const note = { entityId: 'note/1', url: '/api/notes/1/' }
      const { value, baseRevision } = await readEntity(outbox, note)
      await plainRequest('PATCH', note.url, { title: `Before the ${method}` })
      const body = method === 'DELETE' ? undefined : { ...value, text: 'Late' }
      return (await outbox.submit({ ...note, method, body, baseRevision })).operationId
    }, method)
    await expect.poll(endingsOf([late])).toEqual(['review: conflict'])
    expect(database.notes()).toMatchObject([{ title: `Before the ${method}` }])
    await tab.evaluate((id) => outbox.resolve(id, 'theirs'), late)
  }
})

describe("through the guide's nginx lines and the gateway", () => {
  /** `answer` serves every write. Gives the function that sends a try. */
  async function start(answer) {
    const app = createServer((incoming, response) => {
      if (incoming.method !== 'GET') return answer(incoming, response)
      response.setHeader('content-type', 'application/json').end('{"id":1}')
    })
    const served = await listen(app)
    onTestFinished(served.close)
    const folder = await makeStackFolder()
    const gateway = await startGateway(folder, Number(new URL(served.url).port))
    const origin = `http://127.0.0.1:${await startGuideNginx(folder, gateway.port)}`
    const manifest = await (await fetch(`${origin}/api/holdpost?probe=1`)).json()
    const headers = {
      'idempotency-key': '"k"',
      'holdpost-send': 'device/1',
      'holdpost-try': `${manifest.gateway.store}/1`,
      'holdpost-user': '1',
    }
    const sendTry = (body: BodyInit = '{}') =>
      fetch(`${origin}/api/photos`, { method: 'POST', headers, body })
    return { app, origin, sendTry }
  }

  test("the app gets the largest body and the browser's address, and its refusal comes back", async () => {
    const { origin, sendTry } = await start(async (incoming, response) => {
      let bytes = 0
      for await (const chunk of incoming) bytes += chunk.length
      response.writeHead(422, { 'content-type': 'application/json' })
      response.end(JSON.stringify({ bytes, ...incoming.headers }))
    })
    const response = await sendTry(new Uint8Array(100 * 2 ** 20))
    expect([response.status, response.headers.get('holdpost-result')]).toEqual([422, 'first'])
    expect(await response.json()).toMatchObject({
      bytes: 100 * 2 ** 20,
      host: new URL(origin).host,
      'x-forwarded-proto': 'http',
      'x-forwarded-for': expect.stringMatching(/^127\.0\.0\.1/),
    })
  })

  test.each(['a try', 'other traffic'])('the stream that answers %s arrives piece by piece', async (kind) => {
    let stream: ServerResponse
    const { origin, sendTry } = await start((_, response) => {
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' })
      stream.write('data: one\n\n')
    })
    const response = await (kind === 'a try' ? sendTry() : fetch(`${origin}/events`, { method: 'POST' }))
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
    expect((await reader.read()).value).toBe('data: one\n\n')
    stream.end('data: two\n\n')
    expect((await reader.read()).value).toBe('data: two\n\n')
    expect(await reader.read()).toMatchObject({ done: true })
  })

  test("a WebSocket's connection is upgraded, and carries bytes both ways", async () => {
    const { app, origin } = await start(() => {})
    app.on('upgrade', (_, socket) => {
      socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n')
      socket.once('data', (bytes) => socket.end(bytes))
    })
    const upgrade = request(`${origin}/socket`, { headers: { connection: 'Upgrade', upgrade: 'websocket' } })
    upgrade.on('response', ({ statusCode }) => upgrade.destroy(new Error(`The answer was ${statusCode}.`)))
    const [, socket] = await once(upgrade.end(), 'upgrade')
    socket.write('Hello')
    expect(String(await once(socket, 'data'))).toBe('Hello')
    socket.destroy()
  })
})
