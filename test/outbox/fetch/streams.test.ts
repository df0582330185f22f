/** What is kept of a streamed answer, and what its readers get, when the disk, a tab or the caller fails. */
import { replyOf } from 'holdpost/agent'
import { expect, test } from 'vitest'
import { diskFull, isRead, portsRig, status } from '../ports-rig.js'

const MIB = 2 ** 20
const POST = { method: 'POST', body: 'hello' }

function streaming(options = {}) {
  const rig = portsRig(options)
  const answers = []
  rig.answer = (request) => {
    if (isRead(request) || request.method !== 'POST') return status(204)
    const answer = { isCancelled: false }
    answers.push(answer)
    const body = new ReadableStream({
      start(controller) {
        answer.say = (text) => controller.enqueue(new Uint8Array(Buffer.from(text)))
        answer.end = () => controller.close()
        answer.cut = () => controller.error(new TypeError('terminated'))
      },
      cancel() {
        answer.isCancelled = true
      },
    })
    return new Response(body, { headers: { 'content-type': 'text/event-stream' } })
  }
  const tab = rig.open()
  const say = async (...texts: string[]) => {
    for (const text of texts) {
      answers.at(-1).say(text)
      await rig.elapse(100)
    }
  }
  const ask = async (more = {}) => {
    const id = await tab.send('POST', '/chat', {}, more)
    await rig.elapse()
    return id
  }
  const kept = async () => (await tab.outbox.receipts())[0].response
  const failDisk = (isFailing: boolean) => {
    rig.onPut = () => {
      if (isFailing) throw diskFull()
    }
  }
  return { rig, ...tab, answers, say, ask, kept, failDisk }
}

/** The text that came, and the message of the error that ended it. */
async function drain(response: Response) {
  let text = ''
  try {
    for await (const bytes of response.body) text += Buffer.from(bytes)
    return [text]
  } catch (error) {
    return [text, error.message]
  }
}

test('a caller who reads late gets every piece that came before the cut', async () => {
  const { rig, outbox, answers, say, kept } = streaming()
  const response = await outbox.fetch('/chat', POST)
  await say('a', 'b', 'c', 'd')
  answers[0].cut()
  await rig.elapse(100)
  expect(await drain(response)).toEqual(['abcd', expect.stringContaining('cut off')])
  expect(await kept()).toMatchObject({ body: 'abcd', stream: 'cut' })
})

test('a stop drops what the caller has not read, and keeps it for later readers', async () => {
  const { rig, outbox, answers, say, kept } = streaming()
  const response = await outbox.fetch('/chat', POST)
  await say('a', 'b', 'c', 'd')
  expect(await outbox.cancel((await outbox.receipts())[0].operationId)).toBe('too_late')
  await rig.elapse(100)
  expect(await drain(response)).toEqual([expect.not.stringContaining('d'), 'The answer was stopped'])
  expect([await kept(), answers[0].isCancelled]).toMatchObject([{ body: 'abcd', stream: 'stopped' }, true])
})

test('a caller who cancels the body stops the stream', async () => {
  const { rig, outbox, answers, say, kept } = streaming()
  const response = await outbox.fetch('/chat', POST)
  await say('a')
  await response.body.cancel()
  await rig.elapse()
  expect([await kept(), answers[0].isCancelled]).toMatchObject([{ body: 'a', stream: 'stopped' }, true])
})

test.each([
  [0, 'done', false],
  [1, 'too_long', true],
])('with no caller, a stream of 4 MiB and %i bytes is %s', async (extra, stream, isCancelled) => {
  const { rig, answers, say, ask, kept } = streaming()
  await ask()
  await say('x'.repeat(4 * MIB - 1), 'y'.repeat(1 + extra))
  expect(answers[0].isCancelled).toBe(isCancelled)
  if (!isCancelled) answers[0].end()
  await rig.elapse(100)
  const { body, ...response } = await kept()
  expect([response.stream, body.length, body.slice(-2)]).toEqual([stream, 4 * MIB, 'xy'])
})

test('tokens that come close together are stored together, and the end at once', async () => {
  const { rig, answers, ask, kept } = streaming()
  await ask()
  await rig.elapse(100)
  const pieces = () => rig.records('extras').filter(({ key }) => key[0] === 'stream').length
  for (const token of 'abcd') {
    answers[0].say(token)
    await rig.elapse(10)
  }
  expect(pieces()).toBe(1)
  await rig.elapse(10)
  expect(pieces()).toBe(2)
  answers[0].end()
  await rig.elapse()
  expect([await kept(), pieces()]).toMatchObject([{ body: 'abcd', stream: 'done' }, 0])
})

test('a whole stream counts towards the ledger’s size as a plain answer does', async () => {
  const { rig, answers, ask, say } = streaming()
  await ask()
  const sizes = () => [rig.records('receipts')[0].bytes, rig.records('meta')[0].ledger.bytes]
  const [before] = sizes()
  await say('12345')
  answers[0].end()
  await rig.elapse()
  expect([...sizes(), rig.records('meta')[0].settledBytes]).toEqual(Array(3).fill(before + 5))
})

test.each(['goes on', 'ends'])('a stream that %s while the disk is full loses nothing', async (how) => {
  const { rig, answers, ask, say, kept, failDisk } = streaming()
  await ask()
  await say('a')
  failDisk(true)
  await say('b', 'c')
  if (how === 'ends') answers[0].end()
  await rig.elapse(4000)
  failDisk(false)
  await rig.elapse(4000)
  if (how === 'goes on') answers[0].end()
  await rig.elapse(100)
  expect(await kept()).toMatchObject({ body: 'abc', stream: 'done' })
})

test('a full disk is not asked again for each token, and does not keep the outbox from closing', async () => {
  const { rig, outbox, answers, ask, say } = streaming()
  await ask()
  await say('a')
  let tries = 0
  rig.onPut = (table) => {
    if (table !== 'extras') return
    tries++
    throw diskFull()
  }
  await say('b')
  const first = tries
  await say('c', 'd', 'e')
  expect([first > 0, tries]).toEqual([true, first])
  await outbox.close()
  expect(answers[0].isCancelled).toBe(true)
})

test('a stream whose receipt waits for the disk is kept whole once there is room', async () => {
  const { rig, answers, ask, say, kept } = streaming()
  rig.onPut = (table) => {
    if (table === 'receipts') throw diskFull()
  }
  await ask()
  await say('a', 'b')
  answers[0].end()
  rig.onPut = () => {}
  await rig.elapse(8000)
  expect([await kept(), answers.length]).toMatchObject([{ body: 'ab', stream: 'done' }, 1])
})

test('a caller reads on when another tab has given the stream up', async () => {
  const { rig, outbox, answers, say, kept } = streaming()
  const response = await outbox.fetch('/chat', POST)
  await say('a')
  rig.wallOffsetMs = 11_000
  const [{ operationId }] = await outbox.receipts()
  const elsewhere = await drain(await replyOf(rig.open().outbox, operationId))
  await say('b', 'c')
  answers[0].end()
  expect([elsewhere, await drain(response)]).toEqual([['a', expect.stringContaining('cut off')], ['abc']])
  expect(await kept()).toMatchObject({ body: 'a', stream: 'cut' })
})

test('a silent stream stays open for as long as its tab lives, though another tab watches it', async () => {
  const { rig, answers, ask, say } = streaming()
  const id = await ask()
  const text = drain(await replyOf(rig.open().outbox, id))
  await say('a')
  await rig.elapse(25_000)
  await say('b')
  answers[0].end()
  expect(await text).toEqual(['ab'])
})

test('a reader of a stored stream may leave, and the stream goes on', async () => {
  const { rig, outbox, answers, ask, say, kept } = streaming()
  const reader = (await replyOf(outbox, await ask())).body.getReader()
  const reading = reader.read()
  await rig.elapse()
  await reader.cancel()
  await say('a')
  answers[0].end()
  await rig.elapse()
  expect([await reading, await kept()]).toMatchObject([{ done: true }, { body: 'a', stream: 'done' }])
})

test('a reader of a stored stream hears at once that its own outbox has closed', async () => {
  const { rig, ask } = streaming()
  const id = await ask()
  const other = rig.open().outbox
  const text = drain(await replyOf(other, id))
  await rig.elapse()
  await other.close()
  expect(await text).toEqual(['', expect.stringContaining('closed')])
})

test('closing the tab keeps what came a moment before', async () => {
  const { rig, outbox, answers, ask } = streaming()
  const id = await ask()
  answers[0].say('a')
  await rig.elapse()
  await outbox.close()
  expect((await rig.open().outbox.receipt(id)).response).toMatchObject({ body: 'a', stream: 'cut' })
})

test('an open stream holds its own lane only, and a write that is no stream needs no slot of its', async () => {
  const { rig, send, listed, ask, answers } = streaming({ concurrency: 2 })
  await ask({ stream: true })
  const behind = await send('PUT', '/chat', {})
  const second = await send('POST', '/other', {}, { stream: true })
  await send('PUT', '/notes/1', {})
  await rig.elapse()
  const sent = () => rig.writes().map(({ method, url }) => `${method} ${url.slice(16)}`)
  expect(sent()).toEqual(['POST /chat', 'PUT /notes/1'])
  expect([await listed(behind), await listed(second)]).toMatchObject([
    { waitingFor: { cause: 'stream' } },
    { waitingFor: { cause: 'turn' } },
  ])
  answers[0].end()
  await rig.elapse()
  expect(sent().slice(2).sort()).toEqual(['POST /other', 'PUT /chat'])
})

test('a call of fetch is not said to wait for a stream in the lane that all calls share', async () => {
  const { rig, outbox } = streaming()
  await outbox.fetch('/chat', POST)
  outbox.pause()
  await outbox.fetch('/chat', POST)
  await rig.elapse()
  expect(await outbox.list()).toMatchObject([{ waitingFor: { cause: 'paused' } }])
})
