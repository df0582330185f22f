import { liveDraft, liveOperations, liveReadList, liveReply } from 'holdpost/live'
import { describe, expect, onTestFinished, test } from 'vitest'
import { chatRig, message } from '../agent/stream-rig.js'
import { answer, loseReply, memoryRig, SECOND } from '../outbox/memory-rig.js'

function watch(live) {
  const stop = live.subscribe(() => {})
  onTestFinished(stop)
  return { ...live, stop }
}

describe('a composer', () => {
  const say = { method: 'POST', url: '/messages', clear: true }
  const refused = { ...say, body: () => new Map() }

  async function typed(text: string) {
    const rig = memoryRig()
    const { get } = watch(liveDraft(rig.outbox, { entityId: 'chat' }))
    await rig.elapse(0)
    get().set(text)
    return { ...rig, get, sent: () => rig.writes().map(({ body }) => body) }
  }

  test('is empty at the call, takes a double click for one, and the same text again for two', async () => {
    const { get, sent, elapse } = await typed('k')
    const clicks = [get().submit(say), get().submit(say)]
    expect(get()).toMatchObject({ value: undefined, dirty: false })
    get().set('k')
    get().submit(say)
    get().set('next')
    await elapse(SECOND)
    expect(await clicks[1]).toEqual(await clicks[0])
    expect([sent(), get()]).toMatchObject([['k', 'k'], { value: 'next', dirty: true, clashes: [] }])
  })

  test('gets its text back if that could not be queued', async () => {
    const { get, elapse } = await typed('one')
    await expect(get().submit(refused)).rejects.toMatchObject({ code: 'invalid_input' })
    await elapse(0)
    expect(get()).toMatchObject({ value: 'one', dirty: true, clashes: [] })
  })

  test('keeps that text as a clash if the next was begun', async () => {
    const { get, elapse } = await typed('one')
    const sending = get().submit(refused)
    get().set('t')
    get().set('two')
    await expect(sending).rejects.toMatchObject({ code: 'invalid_input' })
    await elapse(0)
    expect(get()).toMatchObject({ value: 'two', clashes: ['one'] })
  })

  test('discards what was typed after the submit, and not the message', async () => {
    const { get, sent, outbox, elapse } = await typed('one')
    get().submit(say)
    get().set('two')
    await get().discard()
    await elapse(SECOND)
    expect([sent(), get().value, await outbox.drafts()]).toEqual([['one'], undefined, []])
  })
})

test('a message that waits has its value, as its receipt will', async () => {
  const { outbox, pass } = chatRig()
  outbox.pause()
  const { get } = watch(liveOperations(outbox, { withBodies: true }))
  await outbox.submit(message('hello'))
  await pass()
  expect(get()).toMatchObject([{ value: { text: 'hello' } }])
})

test('a list is read again when an answer ends, also in a tab that was opened in the middle', async () => {
  const { outbox, device, answers, saved, pass } = chatRig()
  const list = (tab) => watch(liveReadList(tab, { prefix: 'message/', url: '/chat', idOf: ({ id }) => id }))
  const early = list(outbox)
  await outbox.submit(message('a', { entityId: 'message/new' }))
  await pass(SECOND)
  const late = list(device.open())
  await pass(SECOND)
  saved.push({ id: 1 })
  answers[0].end()
  await pass(SECOND)
  expect([early.get().rows, late.get().rows]).toMatchObject([[{ id: '1' }], [{ id: '1' }]])
})

describe('a live reply', () => {
  async function asked() {
    const rig = chatRig()
    rig.outbox.pause()
    const { operationId } = await rig.outbox.submit(message('a'))
    const reply = watch(liveReply(rig.device.open(), { operationId }))
    await rig.pass()
    return { ...rig, operationId, reply }
  }

  async function begun() {
    const rig = await asked()
    expect(rig.reply.get()).toEqual({
      state: 'waiting',
      text: '',
      replayed: false,
      stopped: false,
      error: undefined,
    })
    rig.outbox.resume()
    await rig.pass()
    rig.answers[0].say('Xin ')
    await rig.pass()
    expect(rig.reply.get()).toMatchObject({ state: 'streaming', text: 'Xin ' })
    return rig
  }

  test('grows to its end, and a listener that comes back sees nothing twice', async () => {
    const { reply, answers, pass } = await begun()
    reply.stop()
    answers[0].say('chào')
    await pass()
    expect(reply.get().text).toBe('Xin ')
    watch(reply)
    answers[0].end()
    await pass()
    expect(reply.get()).toEqual({
      state: 'done',
      text: 'Xin chào',
      replayed: false,
      stopped: false,
      error: undefined,
    })
  })

  test('keeps what came before a cut', async () => {
    const { reply, answers, pass } = await begun()
    answers[0].cut()
    await pass()
    expect(reply.get()).toMatchObject({ state: 'failed', text: 'Xin ', error: { code: 'stream_cut' } })
  })

  test('fails for a write that was cancelled', async () => {
    const { outbox, operationId, reply, pass } = await asked()
    await outbox.cancel(operationId)
    await pass()
    expect(reply.get()).toMatchObject({ state: 'failed', error: { code: 'not_delivered' } })
  })

  test('says when it is a stored reply', async () => {
    const { outbox, nextWrites, elapse } = memoryRig({ idempotencyWindowMs: 3600 * SECOND })
    nextWrites(loseReply, () => answer(201, { 'idempotent-replayed': 'true' }))
    const reply = watch(liveReply(outbox, await outbox.submit(message('a'))))
    await elapse(10 * SECOND)
    expect(reply.get()).toMatchObject({ state: 'done', replayed: true })
  })

  test('does not show a refusal as the answer', async () => {
    const { outbox, onWrites, elapse } = memoryRig()
    onWrites(() => new Response('Mind your language', { status: 422 }))
    const { operationId } = await outbox.submit(message('a'))
    await elapse(SECOND)
    await outbox.resolve(operationId, 'theirs')
    const reply = watch(liveReply(outbox, { operationId }))
    await elapse(0)
    expect(reply.get()).toMatchObject({ state: 'failed', text: '', error: { code: 'not_delivered' } })
  })
})
