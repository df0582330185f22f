import { replyOf, stopReply } from 'holdpost/agent'
import { liveReply } from 'holdpost/live'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { deviceFor } from '../outbox/rig.js'
import { chatRig, message } from './stream-rig.js'

const TYPE = 'application/x-ndjson'
const copy = (body) => new Response(body, { headers: { 'content-type': TYPE } })

function follow(outbox, operationId) {
  const reply = liveReply(outbox, { operationId })
  onTestFinished(reply.subscribe(() => {}))
  return reply.get
}

/** An answer whose first bytes have come, up to the middle of a letter. */
async function begun() {
  const rig = chatRig(TYPE)
  rig.link.headers = { location: '/answers/1' }
  rig.link.get = vi.fn(() => copy('Xin chào bạn'))
  const { operationId } = await rig.outbox.submit(message('a', { stream: true }))
  const reply = follow(rig.outbox, operationId)
  await rig.pass()
  rig.answers[0].say(new TextEncoder().encode('Xin chà').slice(0, -1))
  await rig.pass()
  return { ...rig, operationId, reply }
}

const WHOLE = { state: 'done', text: 'Xin chào bạn' }
const CUT = { state: 'failed', text: 'Xin ch', stopped: false, error: { code: 'stream_cut' } }

describe('a cut answer is fetched again at its Location', () => {
  test('when the link is back, for every tab, and is then kept', async () => {
    const { device, answers, link, operationId, reply, pass } = await begun()
    const other = follow(device.open(), operationId)
    device.setOnline(false)
    answers[0].cut()
    await pass(3_600_000)
    expect(reply()).toMatchObject({ state: 'streaming', text: 'Xin ch' })
    device.setOnline(true)
    await pass(200)
    expect([reply(), other(), answers.length]).toMatchObject([WHOLE, WHOLE, 1])
    link.get.mockClear()
    expect(await (await replyOf(device.open(), operationId)).text()).toBe(WHOLE.text)
    expect(link.get).not.toHaveBeenCalled()
  })

  test('after a reload', async () => {
    const { outbox, device, operationId, pass } = await begun()
    await outbox.close()
    const reply = follow(device.open(), operationId)
    await pass(200)
    expect(reply()).toMatchObject(WHOLE)
  })

  test('once the server has finished it, through a failure and a second cut', async () => {
    const { answers, link, reply, pass } = await begun()
    const pieces = ['Xin chào']
    const pull = (controller) =>
      pieces.length ? controller.enqueue(Buffer.from(pieces.pop())) : controller.error(new Error())
    for (const status of [503, ...Array(8).fill(202)])
      link.get.mockReturnValueOnce(new Response(null, { status }))
    link.get.mockReturnValueOnce(copy(new ReadableStream({ pull }, { highWaterMark: 0 })))
    answers[0].cut()
    await pass(90_000)
    expect(reply()).toMatchObject(WHOLE)
  })

  test.each([
    ['nothing', () => new Response(null, { status: 404 }), 1],
    ['the record, and not the answer', () => Response.json({ id: 1 }), 1],
    ['another answer', () => copy('Hello, friend'), 1],
    ['less than has come', () => copy('Xin'), 1],
    ['a lasting failure', () => new Response(null, { status: 500 }), 4],
  ])('and keeps its error where that gives %s', async (_, get, tries) => {
    const { answers, link, reply, pass } = await begun()
    link.get.mockImplementation(get)
    answers[0].cut()
    await pass(60_000)
    expect([reply(), link.get.mock.calls.length]).toMatchObject([CUT, tries])
  })
})

test.each([
  ['the answer', () => copy('Xin chào bạn'), { ...WHOLE, replayed: false }],
  ['a record', () => Response.json({ more: 1 }), { state: 'done', text: '{"id":1}', replayed: true }],
])('after a lost reply, the stored reply’s Location gives %s', async (_, get, expected) => {
  const headers = { location: '/answers/1', 'idempotent-replayed': 'true' }
  const device = deviceFor(({ method }) =>
    method === 'GET' ? get() : Response.json({ id: 1 }, { status: 201, headers }),
  )
  const outbox = device.open()
  const reply = follow(outbox, (await outbox.submit(message('a', { stream: true }))).operationId)
  await device.clock.advance(1000)
  expect(reply()).toMatchObject(expected)
})

describe('stopReply', () => {
  const STOPPED = { state: 'failed', stopped: true }

  test('ends an answer from any tab, and nothing fetches it again', async () => {
    const { device, answers, link, operationId, reply, pass } = await begun()
    await stopReply(device.open(), operationId)
    await pass(60_000)
    expect([reply(), answers[0].isCancelled]).toMatchObject([{ ...STOPPED, text: 'Xin ch' }, true])
    expect(link.get).not.toHaveBeenCalled()
  })

  test('ends the wait for a cut answer', async () => {
    const { outbox, device, answers, operationId, reply, pass } = await begun()
    device.setOnline(false)
    answers[0].cut()
    await pass(60_000)
    await stopReply(outbox, operationId)
    await pass()
    expect(reply()).toMatchObject(STOPPED)
  })

  test.each([
    ['waits', ({ device }) => device.setOnline(false), 0],
    ['has no headers yet', ({ link }) => Object.assign(link, { beforeHeaders: new Promise(() => {}) }), 1],
  ])('takes back a message that %s, and leaves no review', async (_, prepare, sent) => {
    const rig = chatRig()
    prepare(rig)
    const { operationId } = await rig.outbox.submit(message('a', { stream: true }))
    const reply = follow(rig.outbox, operationId)
    await rig.pass()
    await Promise.all([stopReply(rig.outbox, operationId), rig.pass(2000)])
    expect([reply(), await rig.outbox.list(), rig.answers.length]).toMatchObject([STOPPED, [], sent])
  })
})
