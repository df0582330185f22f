import { describe, expect, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { isFullSuite } from '../support/suite.js'
import { heardIn, SERVERS, startStreamRig } from './browser-rig.js'

const browser = shareBrowser(launchChromium)
const streamStates = (tab) => () =>
  tab.evaluate(async () => (await outbox.receipts()).map(({ response }) => response.stream))

const submit = (tab) =>
  tab.evaluate(async () => {
    const { operationId } = await outbox.submit({
      entityId: 'chat',
      method: 'POST',
      url: '/api/chat',
      body: {},
    })
    listen(replyOf(outbox, operationId))
    return operationId
  })

describe.each(SERVERS)('on %s', (kind) => {
  test.each(['outbox.fetch', 'the service worker'])(
    '%s gives an answer token by token, from one run',
    async (way) => {
      const { open, answers } = await startStreamRig(browser(), kind)
      const withWorker = way !== 'outbox.fetch'
      const tab = await open({ withWorker })
      await tab.evaluate(
        (plain) => listen((plain ? fetch : outbox.fetch)('/api/chat', { method: 'POST', body: 'hi' })),
        withWorker,
      )
      await expect.poll(heardIn(tab)).toEqual({ text: '.' })
      answers[0].say('Xin chào')
      await expect.poll(heardIn(tab)).toEqual({ text: '.Xin chào' })
      await expect.poll(streamStates(tab)).toEqual(['open'])
      answers[0].end()
      await expect.poll(heardIn(tab)).toEqual({ text: '.Xin chào', end: 'done' })
      await expect.poll(streamStates(tab)).toEqual(['done'])
      expect(answers).toHaveLength(1)
    },
  )
})

describe.each(isFullSuite ? SERVERS : SERVERS.slice(1))('in mid-stream, on %s', (kind) => {
  test('a second tab follows, through its own reload, and can stop it', async () => {
    const { open, answers } = await startStreamRig(browser(), kind)
    const first = await open()
    const operationId = await submit(first)
    await expect.poll(heardIn(first)).toEqual({ text: '.' })
    const second = await open()
    await second.reload()
    await second.evaluate((id) => listen(replyOf(outbox, id)), operationId)
    answers[0].say('half')
    await expect.poll(heardIn(second)).toEqual({ text: '.half' })
    await second.evaluate((id) => outbox.cancel(id), operationId)
    await expect.poll(heardIn(first)).toEqual({ text: '.half', end: 'stream_cut' })
    await expect.poll(() => answers.map(({ isCancelled }) => isCancelled)).toEqual([true])
  })

  test('a reload keeps what came, and the next message goes while the first does not go again', async () => {
    const { open, answers } = await startStreamRig(browser(), kind)
    const tab = await open()
    const operationId = await submit(tab)
    await expect.poll(heardIn(tab)).toEqual({ text: '.' })
    await tab.reload()
    await tab.evaluate((id) => {
      // With the clock held, only the end of the old page can show that the stream is cut.
      const now = Date.now()
      Date.now = () => now
      window.setTimeout = () => 0
      listen(replyOf(outbox, id))
    }, operationId)
    await expect.poll(heardIn(tab)).toEqual({ text: '.', end: 'stream_cut' })
    await tab.reload()
    await submit(tab)
    await expect.poll(streamStates(tab)).toEqual(['cut', 'open'])
    expect(answers).toHaveLength(2)
  })

  test.each([
    ['a cut connection', 'stream_cut', 'cut'],
    ['the caller’s signal', 'AbortError', 'stopped'],
  ])('%s ends it with %s', async (_, end, state) => {
    const { open, answers, cutConnection } = await startStreamRig(browser(), kind)
    const tab = await open()
    await tab.evaluate(() => {
      window.stopper = new AbortController()
      listen(outbox.fetch('/api/chat', { method: 'POST', body: 'hi', signal: stopper.signal }))
    })
    await expect.poll(heardIn(tab)).toEqual({ text: '.' })
    await (state === 'cut' ? cutConnection() : tab.evaluate(() => stopper.abort()))
    await expect.poll(heardIn(tab)).toEqual({ text: '.', end })
    await expect.poll(streamStates(tab)).toEqual([state])
    await expect.poll(() => answers.map(({ isCancelled }) => isCancelled)).toEqual([true])
  })
})

test('of seven streams on HTTP/1.1 each waits its turn, and the app’s own requests get through', async () => {
  const { open, app, answers } = await startStreamRig(browser())
  app.get('/api/ping', (c) => c.text('pong'))
  const tab = await open()
  await tab.evaluate(async () => {
    for (let n = 0; n < 7; n++)
      await outbox.submit({ entityId: `chat/${n}`, method: 'POST', url: '/api/chat', body: {}, stream: true })
  })
  await expect.poll(streamStates(tab)).toEqual(['open', 'open', 'open'])
  expect(await tab.evaluate(async () => (await fetch('/api/ping')).text())).toBe('pong')
  for (let n = 0; n < 7; n++) {
    await expect.poll(() => answers.length).toBe(Math.min(7, n + 3))
    answers[n].end()
  }
  await expect.poll(streamStates(tab)).toEqual(Array(7).fill('done'))
})

test('a task that fails after a reload goes to review with the server’s words, and its dependant stays', async () => {
  const { open, app } = await startStreamRig(browser())
  const posts = []
  let job = { status: 'running' }
  app.post('/api/:name', (c) =>
    c.json({ count: posts.push(c.req.param('name')) }, 202, { location: '/api/jobs/1' }),
  )
  app.get('/api/jobs/1', (c) => c.json(job))
  const tab = await open()
  await tab.evaluate(async () => {
    const { operationId } = await outbox.submit({
      entityId: 'a',
      method: 'POST',
      url: '/api/jobs',
      task: true,
    })
    await outbox.submit({ entityId: 'b', method: 'POST', url: '/api/next', dependsOn: operationId })
  })
  const queue = () => tab.evaluate(() => outbox.list())
  await expect.poll(queue).toMatchObject([{ waitingFor: { cause: 'task' } }, {}])
  await tab.reload()
  job = { status: 'failed', error: 'Row 7 has no date' }
  await expect
    .poll(queue)
    .toMatchObject([
      { review: { cause: 'task_failed', explanation: 'Row 7 has no date' } },
      { waitingFor: { cause: 'parent' } },
    ])
  expect(posts).toEqual(['jobs'])
})
