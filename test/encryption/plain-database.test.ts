import { propose } from 'holdpost/agent'
import { expect, test } from 'vitest'
import { later } from '../outbox/ports-rig.js'
import { encryptedRig } from './rig.js'
import { newKey } from './stores.js'

const isPlainGone = (rig) =>
  expect([...rig.databaseOf().tables.values()].filter(({ size }) => size)).toEqual([])
const write = { entityId: 'a', method: 'POST', url: '/a' }

test.each([
  ['a write', (outbox) => outbox.submit(write), 'Unsent changes (1) and drafts (0)'],
  ['a draft', (outbox) => outbox.draft('a').set('typed'), 'Unsent changes (0) and drafts (1)'],
  ['a proposal', (outbox) => propose(outbox, write), 'Unsent changes (1) and drafts (0)'],
])('%s in the plain database is named, and stays', async (_, leave, words) => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const plain = rig.openPlain().outbox
  await leave(plain)
  await plain.close()
  const before = structuredClone(rig.databaseOf().tables)
  rig.tabs.setOnline(true)
  const { outbox } = rig.open()
  await rig.eventually(() =>
    expect(outbox.status.problem).toContain(`${words} are left from before this app encrypted`),
  )
  expect(outbox.status.problem).not.toContain('\n')
  expect(await outbox.list()).toEqual([])
  for (const [table, rows] of before) expect(rig.databaseOf().tables.get(table)).toEqual(rows)
})

test('the plain database goes once its last write is sent and its last draft discarded', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const plain = rig.openPlain()
  await plain.send('POST', '/old')
  await plain.outbox.draft('a').set('typed')
  const { outbox } = rig.open()
  await rig.eventually(() => expect(outbox.status.problem).toContain('Unsent changes (1) and drafts (1)'))
  rig.tabs.setOnline(true)
  await rig.eventually(() => expect(outbox.status.problem).toContain('Unsent changes (0) and drafts (1)'))
  await plain.outbox.draft('a').discard()
  await rig.eventually(() => isPlainGone(rig))
  expect([rig.sent(), outbox.status.problem]).toEqual([['/old'], undefined])
})

test.each([
  ['offline', false],
  ['online', true],
])(
  'a write stays behind its record’s writes in the plain database, %s, and others go',
  async (_, isOnline) => {
    const rig = encryptedRig()
    const put = (outbox, entityId, url) => outbox.submit({ entityId, method: 'PUT', url, body: {} })
    rig.tabs.setOnline(false)
    const before = rig.openPlain().outbox
    await put(before, 'a', '/a/older')
    await before.close()
    rig.tabs.setOnline(isOnline)
    const { outbox } = rig.open()
    await Promise.all([put(outbox, 'a', '/a/newer'), put(outbox, 'b', '/b')])
    rig.tabs.setOnline(true)
    await rig.eventually(() => expect(rig.sent()).toContain('/b'))
    await rig.elapse(60_000)
    expect(rig.sent()).toEqual(['/b'])
    expect(outbox.status.problem).toContain('Later writes to the same records wait')
    rig.openPlain()
    await rig.eventually(() => expect(rig.sent()).toEqual(['/b', '/a/older', '/a/newer']))
  },
)

test('one that holds only receipts goes at the opening, but not under a wrong secret', async () => {
  const rig = encryptedRig()
  await rig
    .open()
    .outbox.list()
    .then(() => rig.elapse())
  rig.losesMessages = true
  const plain = rig.openPlain()
  await plain.outbox.settled(await plain.send('POST', '/old'))
  await plain.outbox.close()
  rig.openWith(newKey)
  await rig.elapse(5000)
  expect(rig.records('receipts')).toHaveLength(1)
  rig.open()
  await rig.eventually(() => isPlainGone(rig))
})

test('an older tab cannot confirm a write between the last look and the deletion', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const plain = rig.openPlain()
  await plain.outbox.list()
  const database = rig.databaseOf()
  const [clear, deleting] = [database.clear.bind(database), later()]
  database.clear = () => deleting.give(undefined)
  rig.open()
  await deleting.promise
  await expect(plain.send('POST', '/lost')).rejects.toThrow()
  await expect(plain.outbox.draft('a').set('lost')).rejects.toThrow()
  clear()
  await plain.send('POST', '/kept')
  expect(rig.records('operations')).toHaveLength(1)
})

test('the two kinds take neither counts nor destroy() from each other', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const plain = rig.openPlain()
  await plain.send('POST', '/a')
  const [first, second] = [rig.open(), rig.open()]
  await Promise.all(['/b', '/c'].map((url) => first.send('POST', url)))
  await plain.outbox.draft('a').set('typed')
  await rig.elapse(2000)
  expect([plain, first, second].map(({ outbox }) => outbox.status.pending)).toEqual([1, 2, 2])
  expect(plain.outbox.status.problem).toBeUndefined()
  await plain.outbox.destroy()
  await rig.eventually(() => expect(first.outbox.status.problem).toBeUndefined())
  expect(await first.outbox.list()).toHaveLength(2)
})

test('a plain tab stops sending when another user opens an encrypted outbox', async () => {
  const rig = encryptedRig({ headers: ({ user }) => ({ authorization: user }) })
  const ann = rig.open({ user: 'ann', encryption: undefined }).outbox
  await ann.list()
  rig.open({ user: 'bob' })
  await rig.eventually(() => expect(ann.status.needsSignIn).toBe(true))
})

test.each([
  ['plain', { encryption: undefined }, 'user: null })'],
  ['encrypted', {}, 'user: null, encryption })'],
])('%s work from before the app named its users is named', async (_, options, words) => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  await rig.open(options).send('POST', '/a')
  const { outbox } = rig.open({ user: 'ann', currentUser: () => 'ann' })
  await rig.eventually(() =>
    expect(outbox.status.problem).toMatch(/^Unsent changes \(1\) .* named its users/),
  )
  expect(outbox.status.problem).toContain(words)
})
