import { expect, test } from 'vitest'
import { portsRig, status } from '../ports-rig.js'

const LARGE = 'x'.repeat(32_769)

test.each([
  ['a commit', 200, async () => {}],
  ['"theirs"', 422, (outbox, id) => outbox.resolve(id, 'theirs')],
  ['a cancel', 422, (outbox, id) => outbox.cancel(id)],
  ['an edit', 422, (outbox, id) => outbox.resolve(id, { body: 'short' })],
])('a body over 32 KiB leaves the device after %s', async (_, code, end) => {
  const rig = portsRig()
  rig.answer = () => status(code)
  const { outbox, send } = rig.open()
  outbox.pause()
  const id = await send('PUT', '/files/1', new Uint8Array(32_769).fill(255))
  expect(rig.records('payloads')).toHaveLength(1)
  outbox.resume()
  await rig.elapse()
  await end(outbox, id)
  expect(rig.records('payloads')).toEqual([])
})

test('a large body that beforeSend has replaced is stored once, and then not at all', async () => {
  const rig = portsRig({ beforeSend: () => ({ body: 'short' }) })
  const { send } = rig.open()
  await send('PUT', '/files/1', LARGE)
  await rig.elapse()
  expect(rig.writes()).toMatchObject([{ body: 'short' }])
  expect(rig.records('payloads')).toEqual([])
})

test.each([
  ['32 KiB', 0, LARGE.slice(1), undefined],
  ['one byte more', 1, LARGE, undefined],
  ['a small body on a large base', 1, 'x', LARGE],
])('%s takes %i records of its own', async (_, count, body, baseValue) => {
  const rig = portsRig()
  const { outbox, send } = rig.open()
  outbox.pause()
  await send('PUT', '/notes/1', body, { baseValue })
  expect(rig.records('payloads')).toHaveLength(count)
  expect(await outbox.list({ withBodies: true })).toMatchObject([{ body }])
})

test.each([
  ['bytes', () => new Uint8Array(40_000).fill(255)],
  [
    'a form',
    () => {
      const form = new FormData()
      form.set('file', new Blob([LARGE]))
      return form
    },
  ],
])('listing and cancelling %s never loads the file', async (_, make) => {
  const rig = portsRig()
  rig.answer = () => status(422)
  const { outbox, send } = rig.open()
  const id = await send('POST', '/files', make())
  await outbox.flush()
  const read = []
  rig.onGet = (table) => void read.push(table)
  expect(await outbox.list()).toMatchObject([{ status: 'needs_review' }])
  await outbox.cancel(id)
  expect(read).toContain('lanes')
  expect(read).not.toContain('payloads')
})
