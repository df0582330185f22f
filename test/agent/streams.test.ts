import { replyOf } from 'holdpost/agent'
import { describe, expect, test } from 'vitest'
import { deviceFor } from '../outbox/rig.js'
import { chatRig, message } from './stream-rig.js'

const post = { method: 'POST', body: 'hello' }

function readerOf(response) {
  const reader = response.body.getReader()
  return async () => new TextDecoder().decode((await reader.read()).value)
}

test('an event stream commits at its headers, and reaches the caller token by token, however long it takes', async () => {
  const { outbox, answers, pass } = chatRig()
  const next = readerOf(await outbox.fetch('/chat', post))
  for (const token of ['a', 'b', 'c']) {
    answers[0].say(token)
    expect(await next()).toBe(token)
    await pass(20_000)
  }
  expect(await outbox.receipts()).toMatchObject([{ outcome: 'committed', response: { stream: 'open' } }])
  answers[0].end()
  expect(await next()).toBe('')
  await pass()
  expect(await outbox.receipts()).toMatchObject([{ response: { stream: 'done', body: 'abc' } }])
  expect(answers).toHaveLength(1)
})

test('a write can declare that an answer of any type streams', async () => {
  const { outbox, answers, pass } = chatRig('application/x-ndjson')
  const { operationId } = await outbox.submit(message('a', { stream: true }))
  const next = readerOf(await replyOf(outbox, operationId))
  answers[0].say('{}\n')
  await pass()
  expect(await next()).toBe('{}\n')
})

test('another tab follows it as it comes, and a reload finds all of it', async () => {
  const { outbox, device, answers, pass } = chatRig()
  const { operationId } = await outbox.submit(message('a'))
  await outbox.settled(operationId)
  answers[0].say('Xin ')
  await pass()
  const next = readerOf(await replyOf(device.open(), operationId))
  expect(await next()).toBe('Xin ')
  answers[0].say('chào')
  answers[0].end()
  await pass()
  expect([await next(), await next()]).toEqual(['chào', ''])
  await outbox.close()
  expect(await (await replyOf(device.open(), operationId)).text()).toBe('Xin chào')
})

test('an entity’s lane waits for the end, and the shared lane of fetch does not', async () => {
  const { outbox, answers, pass } = chatRig()
  await outbox.submit(message('first'))
  await outbox.submit(message('second'))
  await pass(25_000)
  expect([answers.length, await outbox.list()]).toMatchObject([1, [{ waitingFor: { cause: 'stream' } }]])
  answers[0].end()
  await pass()
  expect(answers).toHaveLength(2)
  await Promise.all([outbox.fetch('/chat', post), outbox.fetch('/chat', post)])
  expect(answers).toHaveLength(4)
})

describe('a stream that does not finish gives what came, then an error, and is never sent again', () => {
  test.each([
    ['is cut', ({ answers }) => answers[0].cut(), 'cut off'],
    ['is silent for ten minutes', ({ pass }) => pass(600_000), 'cut off'],
    ['is silent, and its origin is down', ({ device }) => device.setOnline(false), 'cut off'],
    ['loses its tab', ({ outbox }) => outbox.close(), 'cut off'],
    ['is stopped from another tab', ({ device }, id) => device.open().cancel(id), 'stopped'],
  ])('when it %s', async (_, mishap, words) => {
    const rig = chatRig()
    const { operationId } = await rig.outbox.submit(message('a'))
    await rig.outbox.settled(operationId)
    rig.answers[0].say('half')
    await rig.pass()
    await mishap(rig, operationId)
    await rig.pass(60_000)
    const next = readerOf(await replyOf(rig.device.open(), operationId))
    expect(await next()).toBe('half')
    await expect(next()).rejects.toMatchObject({
      code: 'stream_cut',
      message: expect.stringContaining(words),
    })
    expect(rig.answers).toHaveLength(1)
  })

  test('also to a caller who had not read it yet', async () => {
    const { outbox, answers, pass } = chatRig()
    const next = readerOf(await outbox.fetch('/chat', post))
    answers[0].say('half')
    await pass()
    answers[0].cut()
    await pass()
    expect(await next()).toBe('half')
    await expect(next()).rejects.toMatchObject({ code: 'stream_cut' })
  })
})

test('a caller’s signal stops the stream, with its own reason as in fetch', async () => {
  const { outbox, answers, pass } = chatRig()
  const stop = new AbortController()
  const next = readerOf(await outbox.fetch('/chat', { ...post, signal: stop.signal }))
  stop.abort()
  await expect(next()).rejects.toBe(stop.signal.reason)
  await pass()
  expect(answers[0].isCancelled).toBe(true)
})

test('a hidden tab, whose timers come late, keeps its stream while tokens arrive', async () => {
  const { outbox, device, answers, pass } = chatRig()
  const { operationId } = await outbox.submit(message('a'))
  await outbox.settled(operationId)
  const after = device.clock.after.bind(device.clock)
  device.clock.after = (delayMs, callback) => after(Math.max(delayMs, 60_000), callback)
  for (const token of 'abcde') {
    answers[0].say(token)
    await pass(4000)
  }
  const text = (await replyOf(device.open(), operationId)).text()
  await pass()
  answers[0].end()
  expect(await text).toBe('abcde')
})

test('a stream that another tab has given up on is let go', async () => {
  const { outbox, device, answers, pass } = chatRig()
  const { operationId } = await outbox.submit(message('a'))
  await outbox.settled(operationId)
  await pass()
  const now = device.clock.now.bind(device.clock)
  device.clock.now = () => now() + 11_000
  await expect((await replyOf(device.open(), operationId)).text()).rejects.toThrow('cut off')
  answers[0].say('late')
  await pass()
  expect(answers[0].isCancelled).toBe(true)
})

test('a streamed answer that the app takes for lost is let go, and the doubt is stored', async () => {
  const { outbox, answers, pass } = chatRig(undefined, { classify: () => 'lost', confirm: () => undefined })
  await outbox.submit(message('a'))
  await pass(5000)
  expect([answers[0].isCancelled, outbox.status.needsReview]).toEqual([true, 1])
})

test.each(['retry', 'sign_in'])('a streamed answer that the app takes for %s is let go', async (verdict) => {
  const { outbox, answers, pass } = chatRig(undefined, { classify: () => verdict })
  await outbox.submit(message('a'))
  await pass()
  expect(answers).toMatchObject([{ isCancelled: true }])
})

test('an endless stream is read no further than 4 MiB ahead of its caller, and no more is kept', async () => {
  const MIB = 2 ** 20
  let given = 0
  const endless = () =>
    new ReadableStream(
      { pull: (controller) => controller.enqueue(new Uint8Array(MIB).fill(++given)) },
      { highWaterMark: 0 },
    )
  const device = deviceFor(
    ({ method }) =>
      new Response(method === 'POST' ? endless() : null, {
        headers: { 'content-type': 'text/event-stream' },
      }),
  )
  const outbox = device.open()
  const reader = (await outbox.fetch('/chat', post)).body.getReader()
  await device.clock.advance(1000)
  expect(given).toBeLessThanOrEqual(6)
  for (let taken = 0; taken < 20; taken++) await reader.read()
  expect(given).toBeLessThanOrEqual(23)
  await reader.cancel()
  await device.clock.advance(1000)
  const [{ response }] = await outbox.receipts()
  expect([response.stream, response.body.length]).toEqual(['too_long', 4 * MIB])
})

test('a model may think for minutes, before its headers and after them', async () => {
  const { outbox, answers, link, pass } = chatRig()
  let sendHeaders: () => void
  link.beforeHeaders = new Promise((resolve) => {
    sendHeaders = resolve
  })
  const { operationId } = await outbox.submit(message('a', { stream: true }))
  await pass(200_000)
  sendHeaders()
  for (const token of 'ab') {
    await pass(550_000)
    answers[0].say(token)
  }
  answers[0].end()
  await pass()
  expect([await (await replyOf(outbox, operationId)).text(), answers.length]).toEqual(['ab', 1])
})

test('silenceMs sets how long', async () => {
  const { outbox, pass } = chatRig(undefined, { silenceMs: 60_000 })
  await outbox.submit(message('a'))
  await pass(61_000)
  expect(await outbox.receipts()).toMatchObject([{ response: { stream: 'cut' } }])
})

test('streams wait their turn, in all tabs together, and leave a slot for other writes', async () => {
  const { outbox, device, answers, pass } = chatRig()
  const tabs = [outbox, device.open()]
  for (let n = 0; n < 7; n++) await tabs[n % 2].submit(message('a', { entityId: `chat/${n}`, stream: true }))
  await pass(60_000)
  expect(answers).toHaveLength(3)
  const { operationId } = await outbox.submit({ entityId: 'note', method: 'DELETE', url: '/note' })
  await pass()
  expect(await outbox.receipt(operationId)).toBeDefined()
  for (let n = 0; n < 7; n++) {
    expect(answers).toHaveLength(Math.min(7, n + 3))
    answers[n].end()
    await pass()
  }
  expect([await outbox.list(), outbox.status.needsReview]).toEqual([[], 0])
})

describe('while another tab has a save in flight', () => {
  async function asked() {
    const rig = chatRig()
    const other = rig.device.open()
    let answerSave: () => void
    rig.link.beforeHeaders = new Promise((resolve) => {
      answerSave = resolve
    })
    rig.link.headers = { 'content-type': 'text/plain' }
    const asker = rig.device.open()
    await rig.outbox.close()
    await asker.flush()
    void other.fetch('/save', post).catch(() => {})
    await rig.pass()
    rig.answers[0].end()
    const { operationId } = await asker.submit(message('a', { stream: true }))
    await rig.pass(15_000)
    answerSave()
    return { ...rig, other, asker, operationId }
  }

  test('this tab’s answer outlives that tab', async () => {
    const { other, asker, operationId, answers, pass } = await asked()
    await pass()
    answers[1].say('a')
    await other.close()
    answers[1].say('b')
    answers[1].end()
    await pass()
    expect(await (await replyOf(asker, operationId)).text()).toBe('ab')
  })

  test('that tab sends the message at once if this one closes', async () => {
    const { asker, answers, pass } = await asked()
    await asker.close()
    await pass()
    expect(answers).toHaveLength(2)
  })
})
