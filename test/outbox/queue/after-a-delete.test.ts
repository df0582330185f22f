import { readEntity } from 'holdpost'
import { expect, test } from 'vitest'
import { memoryRig } from '../memory-rig.js'

const URL = '/notes/1'

test.each([
  ['an ETag', 'waits', async () => '"1"'],
  ['an ETag', 'has committed', async () => '"1"'],
  ['a read', 'waits', async (outbox) => (await readEntity(outbox, { entityId: URL, url: URL })).baseRevision],
])('a PUT on %s, after one’s own DELETE that %s, makes the record anew', async (_, state, baseOf) => {
  const { outbox, seed, send, stored, writes, fate } = memoryRig()
  seed(URL, { text: 'old' })
  const baseRevision = await baseOf(outbox)
  if (state === 'waits') outbox.pause()
  await send('DELETE', URL, undefined, { baseRevision })
  await outbox.flush()
  const undo = await send('PUT', URL, { text: 'again' }, { baseRevision })
  outbox.resume()
  await expect.poll(() => fate(undo)).not.toBe('waiting')
  expect(await fate(undo)).toBe('committed')
  expect(writes()[1].headers).not.toHaveProperty('if-match')
  expect(writes()[1].headers['if-none-match']).toBe('*')
  expect(stored(URL)).toEqual({ text: 'again' })
})

test('that PUT overwrites nothing that another has made meanwhile', async () => {
  const { outbox, seed, send, stored, fate } = memoryRig()
  seed(URL, { text: 'old' })
  await send('DELETE', URL, undefined, { baseRevision: '"1"' })
  await outbox.flush()
  seed(URL, { text: 'theirs' })
  const undo = await send('PUT', URL, { text: 'again' }, { baseRevision: '"1"' })
  await outbox.flush()
  expect(await fate(undo)).toBe('conflict')
  expect(stored(URL)).toEqual({ text: 'theirs' })
})
