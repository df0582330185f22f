import { expect, test } from 'vitest'
import { BatchSize } from '../../../src/outbox/runner/choosing/batch-size.js'
import { gate } from '../../server/caller.js'
import { holdpostRig } from '../rig.js'

function linkWith(probeMs: number) {
  const link = { probeMs, time: 0, now: () => link.time }
  const batchSize = new BatchSize(link, link)
  /** The sizes of batches that go one after another, where one of `size` operations takes `timeOf(size)`. */
  const carry = (count: number, timeOf: (size: number) => number) =>
    Array.from({ length: count }, () => {
      const size = batchSize.current
      link.time += timeOf(size)
      batchSize.learn(size, { envelope: 'passed', tookMs: timeOf(size) })
      return size
    })
  return { link, batchSize, carry }
}

const narrow = (size: number) => 400 + 20 * size

test('a fast link gets full batches from the start, and as many at once as may go', () => {
  const { carry, batchSize } = linkWith(50)
  expect([carry(8, (size) => 50 + size), batchSize.atOnce]).toEqual([Array(8).fill(250), Infinity])
})

test('on a slow link, two small batches go at once, and grow to 3.6 s while it holds', () => {
  const { carry, batchSize } = linkWith(400)
  const sizes = carry(30, narrow)
  expect([sizes[0], batchSize.atOnce]).toEqual([50, 2])
  expect(narrow(sizes.at(-1))).toBeCloseTo(3600, -2.5)
})

test('behind a gateway, a third batch goes beside them', () => {
  const { link, batchSize } = linkWith(400)
  link.manifest = { gateway: {} }
  expect(batchSize.atOnce).toBe(3)
})

test('a link that is cut again and again keeps to batches of about a second', () => {
  const { carry, batchSize } = linkWith(400)
  const sizes = Array.from({ length: 10 }, () => {
    batchSize.learn(batchSize.current, { envelope: 'failed' })
    return carry(3, narrow)
  })
  expect(narrow(Math.max(...sizes.at(-1)))).toBeCloseTo(1200, -2.5)
})

test('a narrow link with a quick probe is found out by its batches', () => {
  const sizes = linkWith(50).carry(12, (size) => 100 + 50 * size)
  expect([sizes[0], sizes.at(-1) < 78]).toEqual([250, true])
})

test('latency alone shrinks no batch, and ends the limit of two', () => {
  const { carry, batchSize } = linkWith(3000)
  const sizes = carry(20, () => 3000)
  expect(sizes).toEqual(sizes.toSorted((a, b) => a - b))
  expect([sizes.at(-1), batchSize.atOnce]).toEqual([250, Infinity])
})

test('a quick batch that was not full sets no limit', () => {
  const { batchSize } = linkWith(50)
  batchSize.learn(2, { envelope: 'passed', tookMs: 60 })
  expect(batchSize.current).toBe(250)
})

test('what a fast link carried does not count once the probe is slow', () => {
  const { link, carry, batchSize } = linkWith(50)
  carry(8, () => 100)
  link.probeMs = 400
  expect(batchSize.current).toBe(50)
})

test('a refusal that gzip may have caused stops gzip for five minutes, and lowers no size', () => {
  const { link, batchSize } = linkWith(50)
  batchSize.learn(50, { envelope: 'refused', blamesGzip: true })
  expect([batchSize.mayGzip, batchSize.current]).toEqual([false, 250])
  link.time += 300_000
  expect(batchSize.mayGzip).toBe(true)
})

test('after a slow probe, the outbox sends two small batches at a time', async () => {
  const { outbox, device, link, app, requests } = await holdpostRig()
  const held = gate()
  link.through = async (request) => {
    await (request.method === 'GET' ? device.clock.advance(500) : held.opened)
    return app.fetch(request)
  }
  device.setOnline(false)
  const count = (n) => ({
    entityId: `${n % 20}`,
    method: 'POST',
    url: `/api/counters/${n % 20}`,
    body: { text: '+1' },
  })
  await Promise.all(Array.from({ length: 200 }, (_, n) => outbox.submit(count(n))))
  device.setOnline(true)
  await expect.poll(() => requests.length).toBe(2)
  await device.clock.advance(2000)
  expect(requests.map(({ body }) => JSON.parse(body).operations.length)).toEqual([50, 50])
  held.open()
  await outbox.flush()
  expect((await app.effects()).length).toBe(200)
})
