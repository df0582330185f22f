/** Messages between tabs may come late and out of order. */
import { expect, test } from 'vitest'
import { portsRig, status } from '../ports-rig.js'

/** A tab that only listens, and gets the other's messages when the test hands them over. */
async function listening() {
  const rig = portsRig()
  const sender = rig.open()
  sender.outbox.pause()
  const { outbox, tab } = rig.open()
  await rig.elapse(1000)
  const hear = tab.listener.message
  const held = []
  tab.listener.message = (message) => held.push(message)
  let refreshes = 0
  outbox.subscribe(({ entityIds }) => {
    if (!entityIds) refreshes++
  })
  for (const url of ['/a', '/b']) await sender.send('PUT', url, {})
  await rig.elapse()
  return { rig, outbox, hear, held, refreshes: () => refreshes }
}

test('an earlier commit that comes later does not set the status back, and needs no new look', async () => {
  const { rig, outbox, hear, held, refreshes } = await listening()
  hear(held[1])
  await rig.elapse(100)
  hear(held[0])
  expect(outbox.status.pending).toBe(2)
  await rig.elapse(1000)
  expect([outbox.status.pending, refreshes()]).toEqual([2, 0])
})

test('a commit that was given up for lost, and then comes, hides no later loss', async () => {
  const { rig, hear, held, refreshes } = await listening()
  hear(held[1])
  await rig.elapse(1000)
  hear(held[0])
  hear({ commit: { ...held[1].commit, version: held[1].commit.version + 2 } })
  await rig.elapse(1000)
  expect(refreshes()).toBe(2)
})

test('a late commit of an empty queue does not wipe the note that work is unsent', async () => {
  const { rig, hear, held } = await listening()
  for (const message of held) hear(message)
  const { commit } = held[0]
  hear({ commit: { ...commit, version: commit.version - 1, counts: { ...commit.counts, queued: 0 } } })
  expect([...rig.notes.values()]).toEqual([commit.clientId])
})

test('a tab that took the link for dead hears from another that it is back', async () => {
  const rig = portsRig()
  const [sender, idle] = [rig.open(), rig.open()]
  await rig.elapse()
  idle.tab.listener.hint('offline')
  expect(idle.outbox.status.link).toBe('offline')
  idle.tab.listener.message({ link: 'online' })
  expect([idle.outbox.status.link, sender.outbox.status.link]).toEqual(['online', 'unknown'])
})

test('a destroyed outbox holds no connection open', async () => {
  const rig = portsRig({ user: 'ann', currentUser: () => 'ann' })
  rig.answer = () => status(204)
  const { outbox, tab } = rig.open()
  await rig.elapse()
  await outbox.close()
  const atClose = tab.storesClosed
  await outbox.destroy()
  // Forgetting the user opens the shared database once more.
  expect([rig.records('meta', 'holdpost-user/test')[0].user, tab.storesClosed > atClose]).toEqual(['', true])
})

test('the record of who is active follows the openings as they are heard, and only a change is told', async () => {
  const rig = portsRig({ user: 'ann', currentUser: () => 'ann' })
  const { tab } = rig.open()
  await rig.elapse()
  const told = []
  const message = ({ user, activeUserStored }) => activeUserStored && told.push(user)
  await rig.tabs.hostFor('test').join('listener', { message })
  const active = []
  for (const user of ['ann', 'bob', 'bob', 'ann']) {
    tab.listener.message({ user, opened: true })
    await rig.elapse()
    active.push(rig.records('meta', 'holdpost-user/test')[0].user)
  }
  expect([active, told]).toEqual([
    ['ann', 'bob', 'bob', 'ann'],
    ['bob', 'ann'],
  ])
})

test('a receipt with no answer, as of a cancel, does not tell other tabs that the link is up', async () => {
  const rig = portsRig()
  const [sender, idle] = [rig.open(), rig.open()]
  await sender.outbox.settled(await sender.send('PUT', '/a', {}))
  sender.outbox.pause()
  await rig.elapse()
  idle.tab.listener.hint('offline')
  await sender.outbox.cancel(await sender.send('PUT', '/b', {}))
  await rig.elapse()
  expect(idle.outbox.status.link).toBe('offline')
})

test('late news from a tab that saw the database still empty is not taken for lost storage', async () => {
  const { outbox, hear, held } = await listening()
  for (const message of held) hear(message)
  const { commit } = held[0]
  const counts = { ...commit.counts, queued: 0 }
  hear({ commit: { ...commit, clientId: 'never stored', version: 0, changed: false, counts } })
  expect(outbox.status).toMatchObject({ pending: 2, problem: undefined })
})
