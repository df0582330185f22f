import { randomBytes } from 'node:crypto'
import { upload, uploads } from 'holdpost/uploads'
import { describe, expect, test, vi } from 'vitest'
import { extensionOf } from '../../src/outbox/extension.js'
import { deviceFor, reviewOf } from '../outbox/rig.js'
import { openTus } from './tus-server.js'

const bytes = randomBytes(2500)
const file = new File([bytes], 'Báo cáo, 1.csv', { type: 'text/csv' })
const request = { file, url: '/files', chunkBytes: 1000 }
const lost = () => Promise.reject(new TypeError('reset'))

/** `faults` deals with the requests that it names, such as `PATCH 1000`, once each. */
async function uploadRig(serverOptions = {}, outboxOptions = {}) {
  const tus = await openTus(serverOptions)
  const log: string[] = []
  const faults = {}
  const posted = []
  const device = deviceFor(
    async (sent) => {
      const { method, url, headers } = sent
      if (url.endsWith('/imports') && method === 'POST') return Response.json(posted.push(await sent.json()))
      if (!headers.has('tus-resumable')) return new Response(null, { status: 404 })
      const name = `${method} ${headers.get('upload-offset') ?? ''}`.trim()
      log.push(name)
      const fault = faults[name]
      delete faults[name]
      const pass = (body?) => tus.server.handleWeb(body ? new Request(sent, { body }) : sent)
      return fault ? fault(pass, sent) : pass()
    },
    { capabilities: [uploads], ...outboxOptions },
  )
  const outbox = device.open()
  const eventually = (check) =>
    vi.waitFor(() => device.clock.advance(500).then(check), { interval: 1, timeout: 10_000 })
  const receiptOf = (operationId, from = outbox) =>
    eventually(async () => (await from.receipt(operationId)) ?? Promise.reject(new Error('No receipt')))
  const chunksIn = async (from = outbox) =>
    (await extensionOf(from).read((tx) => tx.extras.under(['file']))).length
  return { tus, log, faults, posted, device, outbox, eventually, receiptOf, chunksIn }
}

test('a file goes in chunks and shows its progress, and a write waits for it and uses its URL', async () => {
  const { tus, outbox, log, posted, faults, device, receiptOf, chunksIn } = await uploadRig()
  device.setOnline(false)
  const { operationId, fileUrl } = await upload(outbox, { ...request, metadata: { folder: '' } })
  const write = await outbox.submit({
    entityId: 'import',
    method: 'POST',
    url: '/imports',
    body: { fileUrl },
  })
  expect(await outbox.list()).toMatchObject([
    { size: 2500, meta: { name: file.name }, progress: { sentBytes: 0, totalBytes: 2500 } },
    { waitingFor: { cause: 'parent', operationId } },
  ])
  let last: unknown
  faults['PATCH 2000'] = async (pass) => {
    last = (await outbox.list())[0].progress
    return pass()
  }
  device.setOnline(true)
  await receiptOf(write.operationId)
  const url = (await outbox.receipt(operationId)).createdId as string
  expect([log, last]).toEqual([
    ['POST', 'PATCH 0', 'PATCH 1000', 'PATCH 2000'],
    { sentBytes: 2000, totalBytes: 2500 },
  ])
  expect([posted, await tus.bytesAt(url), await chunksIn()]).toEqual([[{ fileUrl: url }], bytes, 0])
  expect(await tus.metadataAt(url)).toEqual({ filename: file.name, filetype: 'text/csv', folder: null })
})

test('an empty file is whole once it is created', async () => {
  const { outbox, log } = await uploadRig()
  const { operationId } = await upload(outbox, { url: '/files', file: new Blob() })
  expect([(await outbox.settled(operationId)).outcome, log]).toEqual(['committed', ['POST']])
})

describe('it goes on from what the server has', () => {
  const status = (code) => () => new Response(null, { status: code })
  test.each([
    [
      'a chunk is cut',
      'PATCH 1000',
      (pass) => pass(bytes.subarray(1000, 1300)).then(lost),
      'HEAD,PATCH 1300,PATCH 2000',
    ],
    ['a chunk’s reply is lost', 'PATCH 1000', (pass) => pass().then(lost), 'HEAD,PATCH 2000'],
    ['the last reply is lost', 'PATCH 2000', (pass) => pass().then(lost), 'HEAD'],
    ['a gateway fails', 'PATCH 2000', status(502), 'HEAD,PATCH 2000'],
    ['the upload is locked', 'PATCH 2000', status(423), 'HEAD,PATCH 2000'],
    ['the browser repeats a chunk', 'PATCH 1000', (pass) => pass().then(status(409)), 'HEAD,PATCH 2000'],
    ['the last chunk is turned away once', 'PATCH 2000', status(409), 'HEAD,PATCH 2000'],
    ['the creation gets no reply', 'POST', lost, 'POST,PATCH 0,PATCH 1000,PATCH 2000'],
  ])('when %s', async (_, at, fault, after) => {
    const onUploadFinish = vi.fn(async () => ({}))
    const { tus, outbox, log, faults, receiptOf } = await uploadRig({ onUploadFinish })
    faults[at] = fault
    const { createdId } = await receiptOf((await upload(outbox, request)).operationId)
    expect([`${log.slice(log.indexOf(at) + 1)}`, await tus.bytesAt(createdId)]).toEqual([after, bytes])
    expect(onUploadFinish).toHaveBeenCalledOnce()
  })

  test('after a reload, and only in an outbox that can upload', async () => {
    const { tus, device, outbox, log, faults, eventually, receiptOf } = await uploadRig()
    faults['PATCH 1000'] = () => new Promise(() => {})
    const { operationId } = await upload(outbox, request)
    await eventually(() => expect(log).toContain('PATCH 1000'))
    await outbox.close()
    const unable = device.open({ capabilities: [] })
    await unable.flush()
    expect(await unable.list()).toMatchObject([
      { progress: { sentBytes: 1000 }, waitingFor: { cause: 'newer_version' } },
    ])
    const { createdId } = await receiptOf(operationId, device.open())
    expect([log.slice(3), await tus.bytesAt(createdId)]).toEqual([
      ['HEAD', 'PATCH 1000', 'PATCH 2000'],
      bytes,
    ])
  })
})

test('each request has the user’s fresh credentials, and none leaves while someone else is signed in', async () => {
  const session = { user: 'an', tokens: 0 }
  const seen = []
  const { outbox, log, faults, receiptOf } = await uploadRig(
    { onIncomingRequest: async ({ headers }) => void seen.push(headers.get('authorization')) },
    {
      user: 'an',
      currentUser: () => session.user,
      headers: () => ({ authorization: `Bearer ${++session.tokens}` }),
    },
  )
  faults['PATCH 0'] = (pass) => {
    session.user = 'binh'
    return pass()
  }
  const { operationId } = await upload(outbox, request)
  await outbox.flush()
  expect([log, outbox.status.needsSignIn]).toEqual([['POST', 'PATCH 0'], true])
  session.user = 'an'
  outbox.resume()
  await receiptOf(operationId)
  expect(new Set(seen).size).toBe(4)
})

test('a server that keeps failing is asked less and less often', async () => {
  const { outbox, device, log, faults } = await uploadRig()
  const fail = () => {
    faults['PATCH 0'] = fail
    return new Response(null, { status: 500 })
  }
  fail()
  await upload(outbox, request)
  await outbox.flush()
  await outbox.flush()
  await outbox.flush()
  const [{ retryCount, nextAttemptAt }] = await outbox.list()
  expect(retryCount).toBe(log.filter((name) => name === 'PATCH 0').length)
  expect(nextAttemptAt - device.clock.now()).toBeGreaterThan(3000)
})

describe('a full offset does not undo a refusal', () => {
  const refusing = (status_code) => ({
    onUploadFinish: vi.fn(() => Promise.reject({ status_code, body: 'The scan found a virus' })),
  })

  test.each([409, 423, 429, 500, 503])('when onUploadFinish throws %i', async (status) => {
    const options = refusing(status)
    const { outbox, posted, log, eventually } = await uploadRig(options)
    const { operationId, fileUrl } = await upload(outbox, request)
    await outbox.submit({ entityId: 'import', method: 'POST', url: '/imports', body: { fileUrl } })
    await eventually(() => expect(outbox.status.needsReview).toBe(1))
    expect((await outbox.list({ operationId }))[0].review).toMatchObject({
      reason: 'outcome_unknown',
      explanation: expect.stringContaining(`${status}: The scan found a virus`),
    })
    expect([posted, log.at(-1), options.onUploadFinish.mock.calls.length]).toEqual([[], 'HEAD', 1])
  })

  test('after a HEAD that failed and a reload, and sending it again starts anew', async () => {
    const options = refusing(500)
    const { tus, outbox, device, faults, log, eventually, receiptOf } = await uploadRig(options)
    faults.HEAD = lost
    const { operationId } = await upload(outbox, request)
    await eventually(() => expect(log).toContain('HEAD'))
    await outbox.close()
    const later = device.open()
    await eventually(() => expect(later.status.needsReview).toBe(1))
    options.onUploadFinish.mockResolvedValue({})
    const again = await later.resolve(operationId, 'mine')
    expect(await tus.bytesAt((await receiptOf(again.operationId, later)).createdId)).toEqual(bytes)
  })
})

test.each([
  ['gets 409 at the right offset', new Response('Try another', { status: 409 }), '409: Try another'],
  [
    'is taken and dropped',
    new Response(null, { status: 204, headers: { 'upload-offset': '0' } }),
    'took none',
  ],
])('a chunk that always %s ends in a review', async (_, response, words) => {
  const { outbox, faults, log, eventually } = await uploadRig()
  const refuse = () => {
    faults['PATCH 0'] = refuse
    return response.clone()
  }
  refuse()
  await upload(outbox, request)
  await eventually(() => expect(outbox.status.needsReview).toBe(1))
  const explanation = expect.stringContaining(words)
  expect((await reviewOf(outbox)).review).toMatchObject({ reason: 'rejected', explanation })
  expect(log.filter((name) => name === 'PATCH 0')).toHaveLength(3)
})

test.each([
  ['http behind an https proxy', { relativeLocation: false }, 'http://app.test/files/'],
  [
    'an origin that is not listed',
    { generateUrl: (_, { id }) => `https://cdn.test/files/${id}` },
    'https://cdn.test/files/',
  ],
  [
    'a path that leads nowhere',
    { generateUrl: () => '/files/elsewhere' },
    'https://app.test/files/elsewhere',
  ],
])('a URL with %s is named in a review', async (_, serverOptions, url) => {
  const tus = await openTus(serverOptions)
  const proxy = (sent) => {
    sent.headers.set('host', 'app.test')
    return tus.server.handleWeb(sent)
  }
  const outbox = deviceFor(proxy, { capabilities: [uploads] }, { baseUrl: 'https://app.test/' }).open()
  await upload(outbox, request)
  await vi.waitFor(() => expect(outbox.status.needsReview).toBe(1), { timeout: 10_000 })
  const explanation = expect.stringContaining(url)
  expect((await reviewOf(outbox)).review).toMatchObject({
    reason: 'rejected',
    cause: 'unusable_url',
    explanation,
  })
})

describe('a review names the cause', () => {
  const without = (name) => async (pass) => {
    const { status, headers } = await pass()
    return new Response(null, { status, headers: [...headers].filter(([key]) => key !== name) })
  }

  test('of an upload that the server forgot, and sending it again starts anew', async () => {
    const { tus, outbox, faults, posted, receiptOf } = await uploadRig()
    faults['PATCH 1000'] = (pass, { url }) => tus.forget(url).then(() => pass())
    const { operationId, fileUrl } = await upload(outbox, request)
    const write = await outbox.submit({
      entityId: 'import',
      method: 'POST',
      url: '/imports',
      body: { fileUrl },
    })
    expect((await reviewOf(outbox)).review).toMatchObject({
      reason: 'rejected',
      cause: 'forgotten',
      inDoubt: false,
    })
    await outbox.resolve(operationId, 'mine')
    await receiptOf(write.operationId)
    expect([posted.length, await tus.bytesAt(posted[0].fileUrl)]).toEqual([1, bytes])
  })

  test('of one that is gone after its last reply was lost, which may have taken effect', async () => {
    const { tus, outbox, faults, eventually } = await uploadRig()
    faults['PATCH 2000'] = (pass, { url }) => pass().then(() => tus.forget(url).then(lost))
    await upload(outbox, request)
    await eventually(() => expect(outbox.status.needsReview).toBe(1))
    expect((await reviewOf(outbox)).review).toMatchObject({ reason: 'outcome_unknown', cause: 'forgotten' })
  })

  const refuse = () => Promise.reject({ status_code: 422, body: 'Row 7 has no date' })
  test.each([
    ['a file that is too large', { maxSize: 100 }, {}, 'Maximum size exceeded'],
    ['a file that the server refuses at its end', { onUploadFinish: refuse }, {}, 'Row 7 has no date'],
    ['a hidden Location', {}, { POST: without('location') }, 'list Location'],
    ['a hidden offset', {}, { 'PATCH 0': without('upload-offset') }, 'list Upload-Offset'],
  ])('of %s, and discarding it frees the storage', async (_, serverOptions, given, words) => {
    const { outbox, faults, chunksIn } = await uploadRig(serverOptions)
    Object.assign(faults, given)
    const { operationId } = await upload(outbox, request)
    expect((await reviewOf(outbox)).review).toMatchObject({
      reason: 'rejected',
      explanation: expect.stringContaining(words),
    })
    expect(await chunksIn()).toBe(3)
    await outbox.resolve(operationId, 'theirs')
    expect(await chunksIn()).toBe(0)
  })
})

test.each([
  ['PATCH 1000', 'cancelled'],
  ['PATCH 2000', 'unknown'],
])('a cancel during %s gives %s, since only the last chunk can have an effect', async (at, answer) => {
  const { outbox, log, faults, eventually } = await uploadRig()
  faults[at] = () => new Promise(() => {})
  const { operationId } = await upload(outbox, request)
  await eventually(() => expect(log).toContain(at))
  expect(await outbox.cancel(operationId)).toBe(answer)
  expect(log.at(-1)).toBe(at)
})

test('a cancel is certain even after a tab has gone silent in mid-chunk', async () => {
  const { outbox, device, log, faults, eventually } = await uploadRig()
  faults['PATCH 1000'] = () => new Promise(() => {})
  const { operationId } = await upload(outbox, request)
  await eventually(() => expect(log).toContain('PATCH 1000'))
  extensionOf(outbox).setDormant(true)
  const now = device.clock.now.bind(device.clock)
  device.clock.now = () => now() + 11_000
  const other = device.open({ capabilities: [] })
  await other.flush()
  expect(await other.cancel(operationId)).toBe('cancelled')
})

describe('a file that is not stored whole', () => {
  /** Its second chunk is read in this way. */
  const failing = (arrayBuffer) =>
    Object.assign(new Blob([bytes]), { slice: (from, to) => (from ? { arrayBuffer } : file.slice(from, to)) })

  test('is an error, and leaves nothing behind', async () => {
    const { outbox, chunksIn } = await uploadRig()
    const gone = failing(() => Promise.reject(new Error('The file was moved')))
    await expect(upload(outbox, { ...request, file: gone })).rejects.toThrow(
      'file cannot be read: The file was moved',
    )
    expect([await outbox.list(), await chunksIn()]).toEqual([[], 0])
  })

  test.each([0, 61_000])(
    'is cleared with no later upload, by a page that opens %i ms after a reload',
    async (ms) => {
      const { outbox, device, chunksIn, eventually } = await uploadRig()
      void upload(outbox, { ...request, file: failing(() => new Promise(() => {})) })
      await eventually(async () => expect(await chunksIn()).toBe(1))
      await outbox.close()
      await device.clock.advance(ms)
      const later = device.open()
      expect(await chunksIn(later)).toBe(ms ? 0 : 1)
      await device.clock.advance(60_000)
      expect(await chunksIn(later)).toBe(0)
    },
  )

  test('yet is left alone by a page that opens while it is being stored', async () => {
    const { tus, outbox, device, chunksIn, eventually, receiptOf } = await uploadRig()
    const slice = (from, to) => ({
      arrayBuffer: () =>
        new Promise((resolve) =>
          device.clock.after(from && 40_000, () => resolve(file.slice(from, to).arrayBuffer())),
        ),
    })
    const storing = upload(outbox, { ...request, file: Object.assign(new Blob([bytes]), { slice }) })
    await eventually(async () => expect(await chunksIn()).toBe(1))
    device.open()
    await eventually(async () => expect(await outbox.receipts()).toHaveLength(1))
    expect(await tus.bytesAt((await receiptOf((await storing).operationId)).createdId)).toEqual(bytes)
  })

  test('is cleared by a later upload if its tab has gone', async () => {
    const { outbox, device, chunksIn, eventually } = await uploadRig()
    void upload(device.open(), { ...request, file: failing(() => new Promise(() => {})) })
    await eventually(async () => expect(await chunksIn()).toBe(1))
    await device.clock.advance(61_000)
    await outbox.settled((await upload(outbox, request)).operationId)
    expect(await chunksIn()).toBe(0)
  })
})

test.each([
  [{ file: 'text' }, 'file must be a File or a Blob'],
  [{ url: 'ftp://files' }, 'url must be an http'],
  [{ chunkBytes: 0.5 }, 'chunkBytes must be'],
  [{ metadata: { 'a,b': 'c' } }, 'metadata must hold strings'],
  [{ endpoint: '/files' }, "no option 'endpoint'"],
])('%o is refused before anything is stored', async (mistake, words) => {
  const outbox = deviceFor(lost).open({ capabilities: [uploads] })
  await expect(upload(outbox, { ...request, ...mistake })).rejects.toThrow(words)
})

test('an outbox that could not resume it takes no upload', async () => {
  await expect(upload(deviceFor(lost).open(), request)).rejects.toThrow('capabilities: [uploads]')
  expect(() => deviceFor(lost).open({ capabilities: ['uploads'] })).toThrow('capabilities must be a list')
})
