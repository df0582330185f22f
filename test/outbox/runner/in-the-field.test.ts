import { exportQueue } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { holdpostRig, note, restRig, reviewOf } from '../rig.js'

const order = (rest = {}) => ({
  entityId: 'order',
  method: 'POST',
  url: '/orders',
  body: { item: 'tea' },
  ...rest,
})
const sent = (writes) => writes().map(({ url, body }) => `${url} ${body}`)
const MINUTE = 60_000

test('version and meta stay on the operation and its receipt, whose response gives its JSON', async () => {
  const { outbox, device } = await restRig({ version: '1.4' })
  device.setOnline(false)
  const labels = { version: '1.4', meta: { screen: 'cart' } }
  const { operationId } = await outbox.submit(order({ meta: labels.meta }))
  await outbox.close()
  const later = device.open({ version: '2.0' })
  expect(await later.list()).toMatchObject([labels])
  device.setOnline(true)
  expect(await later.settled(operationId)).toMatchObject({ ...labels, response: { json: { item: 'tea' } } })
})

describe('beforeSend', () => {
  const migrate = ({ version, url, value }) =>
    version === 1 ? { url: url.replace('/v1/', '/v2/'), body: { items: [value.item] } } : undefined

  test('delivers a version 1 queue to a version 2 API, migrating each write once', async () => {
    const { outbox, device, writes, nextWrite } = await restRig({ version: 1 })
    device.setOnline(false)
    const { operationId } = await outbox.submit(order({ url: '/v1/orders' }))
    await outbox.close()
    nextWrite(new Response(null, { status: 429 }))
    const later = device.open({ version: 2, beforeSend: migrate })
    device.setOnline(true)
    await later.flush()
    expect(await later.list({ withBodies: true })).toMatchObject([{ version: 1, body: '{"items":["tea"]}' }])
    await device.clock.advance(MINUTE)
    expect(await later.settled(operationId)).toMatchObject({ outcome: 'committed' })
    expect(sent(writes)).toEqual(Array(2).fill('/v2/orders {"items":["tea"]}'))
  })

  test('of a tab that only renews the URL does not make a migrated write look old or new', async () => {
    const { outbox, device, server, writes } = await restRig({
      version: 1,
      beforeSend: ({ url }) => ({ url: `${url}?signed` }),
    })
    server.onWrite = () => new Response(null, { status: 429 })
    await outbox.submit(order({ url: '/v1/orders' }))
    await outbox.flush()
    await outbox.close()
    await device.open({ version: 2, beforeSend: migrate }).flush()
    expect(sent(writes)).toEqual(['/v1/orders?signed {"item":"tea"}', '/v2/orders {"items":["tea"]}'])
  })

  test('renews a signed URL, also after a lost reply, since a PUT is safe to repeat', async () => {
    let signatures = 0
    const beforeSend = async ({ url }) => ({ url: `${url.split('?')[0]}?signature=${++signatures}` })
    const { outbox, writes, nextWrite } = await restRig({ beforeSend, idempotencyWindowMs: MINUTE })
    nextWrite('lose')
    const { operationId } = await outbox.submit(
      note(new Uint8Array([104, 105]), { url: '/bucket/a?signature=old' }),
    )
    await outbox.flush()
    await outbox.flush()
    expect((await outbox.receipt(operationId)).outcome).toBe('committed')
    expect(sent(writes)).toEqual(['/bucket/a?signature=1 hi', '/bucket/a?signature=2 hi'])
    expect(new Set(writes().map(({ key }) => key)).size).toBe(2)
  })

  test('is not asked while a write that only its key protects is in doubt', async () => {
    let tokens = 0
    const beforeSend = ({ value }) => ({ body: { ...value, token: ++tokens } })
    const { outbox, server, writes, nextWrite } = await restRig({ beforeSend, idempotencyWindowMs: MINUTE })
    nextWrite('lose')
    await outbox.submit(order())
    await outbox.flush()
    await outbox.flush()
    expect(sent(writes)).toEqual(Array(2).fill('/orders {"item":"tea","token":1}'))
    expect([server.effects.length, outbox.status.pending]).toEqual([1, 0])
  })

  test('rewrites the operations of a batch, which then go in order', async () => {
    const { device, texts } = await holdpostRig()
    const outbox = device.open({
      name: 'other',
      beforeSend: ({ value }) =>
        value.text < 'c' ? { body: { text: value.text.toUpperCase() } } : undefined,
    })
    await Promise.all(
      [...'abc'].map((text) =>
        outbox.submit({ entityId: 'e', method: 'POST', url: '/api/counters/1', body: { text } }),
      ),
    )
    await outbox.flush()
    expect(await texts()).toEqual(['A', 'B', 'c'])
  })

  test.each([
    ['an unknown name', () => ({ headers: {} }), "no option 'headers'"],
    ['a null body', () => ({ body: null }), 'is null'],
    ['a string', () => '/v2', "'/v2'"],
    ['a body that cannot be frozen', () => ({ body: { at: Number.NaN } }), 'body.at'],
    ['an error', () => Promise.reject(new Error('No token')), 'No token'],
  ])('that gives %s sends nothing, harms nothing and is named', async (_, beforeSend, words) => {
    const { outbox, writes } = await restRig({ beforeSend })
    const { operationId } = await outbox.submit(order())
    await outbox.flush()
    expect(outbox.status.problem).toMatch(/^The beforeSend option failed/)
    expect(outbox.status.problem).toContain(words)
    expect(await outbox.list({ withBodies: true })).toMatchObject([
      { status: 'pending', body: '{"item":"tea"}' },
    ])
    expect([writes(), await outbox.cancel(operationId)]).toEqual([[], 'cancelled'])
  })
})

describe('resolve', () => {
  test.each([
    [{ url: '/v2/orders' }, '/v2/orders item=tea'],
    [{ body: { item: 'green tea', extras: ['a', 'b'] } }, '/orders item=green+tea&extras=a&extras=b'],
  ])('with %j keeps the content type', async (edit, request) => {
    const { outbox, writes, nextWrite } = await restRig()
    nextWrite(new Response(null, { status: 404 }))
    await outbox.submit(order({ body: new URLSearchParams({ item: 'tea' }) }))
    const { operationId } = await outbox.resolve((await reviewOf(outbox)).operationId, edit)
    await outbox.settled(operationId)
    expect([sent(writes)[1], writes()[1].headers['content-type']]).toEqual([
      request,
      writes()[0].headers['content-type'],
    ])
  })

  test.each([
    [{ uri: '/v2' }, "no option 'uri'"],
    [{ url: 'mailto:a@example.com' }, 'url must be'],
    [{}, '{ url, body }'],
    ['ours', '{ url, body }'],
  ])('refuses %j by name, and keeps the review', async (edit, words) => {
    const { outbox, nextWrite } = await restRig()
    nextWrite(new Response(null, { status: 422 }))
    await outbox.submit(order())
    const before = await reviewOf(outbox)
    await expect(outbox.resolve(before.operationId, edit)).rejects.toThrow(words)
    expect(await reviewOf(outbox)).toEqual(before)
  })

  test('sending again after one parent failed still waits for the other', async () => {
    const { outbox, server, writes } = await restRig()
    server.onWrite = () => new Response(null, { status: 422 })
    const parents = await Promise.all(['a', 'b'].map((entityId) => outbox.submit(order({ entityId }))))
    await outbox.submit(note({}, { dependsOn: parents.map(({ operationId }) => operationId) }))
    await outbox.flush()
    await outbox.resolve(parents[0].operationId, 'theirs')
    await outbox.flush()
    const [child] = await outbox.list({ entityId: 'note/1' })
    await outbox.resolve(child.operationId, 'mine')
    await outbox.flush()
    expect(await outbox.list({ entityId: 'note/1' })).toMatchObject([{ dependsOn: [parents[1].operationId] }])
    expect(writes()).toHaveLength(2)
  })

  async function stuckWith(status) {
    const rig = await restRig()
    rig.server.onWrite = ({ url }) => (url === '/notes/1' ? new Response(null, { status }) : undefined)
    const { operationId } = await rig.outbox.submit(note({}))
    await rig.outbox.flush()
    await expect(rig.outbox.resolve(operationId, { url: '/v2' })).rejects.toMatchObject({
      code: 'not_in_review',
    })
    await rig.device.clock.advance(6 * MINUTE)
    await rig.outbox.flush()
    expect(rig.outbox.status.stuck).toBe(1)
    return { ...rig, operationId }
  }

  test('edits a stuck write, under the same key', async () => {
    const { outbox, operationId, writes } = await stuckWith(429)
    const edited = await outbox.resolve(operationId, { url: '/v2' })
    await outbox.flush()
    expect((await outbox.receipt(edited.operationId)).outcome).toBe('committed')
    expect(writes().at(-1)).toMatchObject({ url: '/v2', key: operationId })
  })

  test('edits one that is in doubt only after a cancel and the person’s word', async () => {
    const { outbox, operationId } = await stuckWith(500)
    await expect(outbox.resolve(operationId, { url: '/v2' })).rejects.toMatchObject({ code: 'in_doubt' })
    expect(await outbox.cancel(operationId)).toBe('unknown')
    const edited = await outbox.resolve(operationId, { url: '/v2' })
    await outbox.flush()
    expect((await outbox.receipt(edited.operationId)).outcome).toBe('committed')
  })
})

describe('expiresAt', () => {
  test('sends a late write to review, from where the person can still send it', async () => {
    const { outbox, device, writes } = await restRig()
    device.setOnline(false)
    await outbox.submit(order({ expiresAt: new Date(device.clock.now() + MINUTE) }))
    await device.clock.advance(2 * MINUTE)
    expect(outbox.status.needsReview).toBe(1)
    device.setOnline(true)
    const { operationId, review } = await reviewOf(outbox)
    expect([review.cause, writes()]).toEqual(['expired', []])
    expect((await outbox.settled((await outbox.resolve(operationId, 'mine')).operationId)).outcome).toBe(
      'committed',
    )
  })

  test('lets a write in doubt find out what became of it', async () => {
    const { outbox, device, nextWrite } = await restRig({ idempotencyWindowMs: 60 * MINUTE })
    nextWrite('lose')
    const { operationId } = await outbox.submit(order({ expiresAt: device.clock.now() + 10 }))
    await outbox.flush()
    await device.clock.advance(MINUTE)
    expect((await outbox.settled(operationId)).outcome).toBe('committed')
  })
})

describe('onEvent', () => {
  test('says which device is stuck and why, also after a reload, with no body or query', async () => {
    const events = []
    const { outbox, device, server } = await restRig({ onEvent: (event) => events.push(event), version: 3 })
    server.onWrite = () => new Response('secret words', { status: 501 })
    const { operationId } = await outbox.submit(note({ text: 'secret' }, { url: '/notes/1?secret' }))
    await outbox.flush()
    expect(events).toMatchObject([
      { type: 'submit', operationId },
      { type: 'attempt', operationId, retryCount: 0, version: 3 },
      { type: 'link', link: 'online' },
      { type: 'verdict', operationId, verdict: 'retry', cause: 'server_error', status: 501 },
    ])
    await device.clock.advance(6 * MINUTE)
    await outbox.flush()
    await outbox.close()
    await device.open().flush()
    await device.clock.advance(0)
    const stuck = {
      type: 'stuck',
      operationId,
      cause: 'server_error',
      status: 501,
      deviceId: events[0].deviceId,
    }
    expect(events.filter(({ type }) => type === 'stuck')).toMatchObject([stuck, stuck])
    expect([typeof stuck.deviceId, JSON.stringify(events).includes('secret')]).toEqual(['string', false])
  })

  test('that throws is named, and holds nothing up', async () => {
    let calls = 0
    const { outbox, device } = await restRig({
      onEvent: () => Promise.reject(new Error(`No sink ${++calls}`)),
    })
    expect((await outbox.settled((await outbox.submit(order())).operationId)).outcome).toBe('committed')
    await device.clock.advance(0)
    expect(outbox.status.problem).toMatch('The onEvent option failed: No sink')
    expect(calls).toBeLessThan(20)
  })

  test('tells of a review, and of its end', async () => {
    const events = []
    const { outbox, device, nextWrite } = await restRig({ onEvent: (event) => events.push(event) })
    nextWrite(new Response(null, { status: 422 }))
    await outbox.submit(order())
    await outbox.resolve((await reviewOf(outbox)).operationId, 'theirs')
    await device.clock.advance(0)
    expect(events.slice(-2)).toMatchObject([
      { type: 'review', cause: 'refused' },
      { type: 'receipt', outcome: 'discarded' },
    ])
  })
})

test.each([
  [{ expiresAt: 'tomorrow' }, 'expiresAt'],
  [{ meta: { at: new Map() } }, 'meta.at'],
  [{ meta: 'x'.repeat(20_000) }, 'meta is over'],
  [{ dialect: 'soap' }, 'dialect'],
])('the write option in case %# is refused by name', async (options, words) => {
  const { outbox } = await restRig()
  await expect(outbox.submit(order(options))).rejects.toThrow(words)
  expect(await outbox.list()).toEqual([])
})

test('exportQueue gives the queue with its files, the drafts and the ledger as JSON', async () => {
  const { outbox, device } = await restRig()
  await outbox.settled((await outbox.submit(order())).operationId)
  device.setOnline(false)
  await outbox.submit(note(new Uint8Array([255, 0])))
  await outbox.draft('note/2').set('typed')
  expect(JSON.parse(await exportQueue(outbox))).toMatchObject({
    status: { pending: 1 },
    operations: [{ body: { base64: '/wA=' } }],
    drafts: [{ value: 'typed' }],
    receipts: [{ outcome: 'committed' }],
  })
})
