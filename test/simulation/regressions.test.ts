/** The smallest scenario for each fault that a seed has found. */
import { defineMutation, type Outbox, readEntity } from 'holdpost'
import { expect, test } from 'vitest'
import { baseFrom } from '../../src/core/bases.js'
import { answer, MINUTE, memoryRig } from '../outbox/memory-rig.js'
import { note, restRig, reviewOf } from '../outbox/rig.js'
import { scripted } from './scripted.js'

test('a save of a view overwrites nothing that a queued write was hiding', async () => {
  const { outbox, seed, stored } = await restRig()
  seed('/notes/1', { theirs: 1 }, 2)
  await outbox.submit(note({ first: 1 }, { baseRevision: '"1"' }))
  const { operationId } = await reviewOf(outbox)
  const { value, baseRevision = '"2"' } = await outbox.view('note/1', { theirs: 1 }, { revision: '"2"' })
  await outbox.submit(note({ ...value, second: 1 }, { baseRevision }))
  await outbox.resolve(operationId, 'theirs')
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ theirs: 1 })
})

test('a save behind a patch keeps what the patch was put on top of in review', async () => {
  const { outbox, seed, stored } = await restRig()
  seed('/notes/1', { theirs: 1 }, 2)
  await outbox.submit(note({ first: 1 }, { method: 'PATCH', baseRevision: '"1"' }))
  await outbox.submit(note({ first: 1, second: 1 }, { baseRevision: '"1"' }))
  await outbox.resolve((await reviewOf(outbox)).operationId, 'mine')
  expect((await reviewOf(outbox))?.review?.reason).toBe('conflict')
  expect(stored('/notes/1')).not.toHaveProperty('second')
})

test('a save goes on when the edited patch beneath it is cancelled', async () => {
  const { outbox, seed, stored, server } = await restRig()
  seed('/notes/1', {})
  server.onWrite = ({ method }) => (method === 'PATCH' ? new Response(null, { status: 422 }) : undefined)
  const base = { baseRevision: '"1"' }
  await outbox.submit(note({ first: 1 }, base))
  await outbox.submit(note({ second: 1 }, { method: 'PATCH', ...base }))
  await outbox.submit(note({ first: 1, third: 1 }, base))
  const refused = await reviewOf(outbox)
  outbox.pause()
  const { operationId } = await outbox.resolve(refused.operationId, { body: { second: 2 } })
  await outbox.cancel(operationId)
  outbox.resume()
  await expect.poll(() => outbox.flush().then(() => outbox.status.pending)).toBe(0)
  expect(stored('/notes/1')).toEqual({ first: 1, third: 1 })
})

test('a save of a view follows its last patch, though an older one with another base is still queued', async () => {
  const { outbox, device, seed, stored, nextWrite } = await restRig()
  seed('/notes/1', {})
  nextWrite('lose')
  await outbox.submit(note({ first: 1 }, { method: 'PATCH', baseRevision: '"1"', baseValue: {} }))
  await outbox.flush()
  device.setOnline(false)
  await device.open().submit(note({ second: 1 }, { method: 'PATCH', baseRevision: '"2"' }))
  const editor = device.open()
  const { value, baseRevision } = await editor.view('note/1', { first: 1 }, { revision: '"2"' })
  await editor.submit(note({ ...value, third: 1 }, { baseRevision }))
  device.setOnline(true)
  await expect.poll(() => outbox.flush().then(() => outbox.status.pending + outbox.status.sending)).toBe(0)
  expect(stored('/notes/1')).toEqual({ first: 1, second: 1, third: 1 })
})

const defineLike = (outbox) =>
  defineMutation(outbox, {
    name: 'like',
    entityId: () => 'post',
    request: () => ({ method: 'POST', url: '/likes', body: {} }),
    optimistic: (likes: number) => likes + 1,
  })

test('a slow read that has a +1 already does not get it again', async () => {
  const { outbox, device, nextWrite } = await restRig({ idempotencyWindowMs: 60_000 })
  const fetchedAt = device.clock.now() - 1
  await outbox.view('post', 5)
  nextWrite('lose')
  await defineLike(outbox)({})
  await outbox.flush()
  expect((await outbox.view('post', 6, { fetchedAt })).value).toBe(6)
})

test('a tab whose first data is stale still shows a committed +1', async () => {
  const { outbox, device } = await restRig()
  await outbox.view('post', 5)
  await outbox.settled((await defineLike(outbox)({})).operationId)
  const other = device.open()
  defineLike(other)
  expect((await other.view('post', 5)).value).toBe(6)
})

test('a user whose switch met a full disk can send once there is room', () =>
  scripted({ server: 'plain', signIn: 'token' }, async ({ device, sleep, post }) => {
    const earlier = device.open()
    await sleep(100)
    device.isFull = true
    const tab = device.switchTo('bob')
    await sleep(100)
    expect(earlier.outbox.status.needsSignIn).toBe(true)
    device.isFull = false
    const write = post(tab)
    await sleep(5000)
    expect(write.operations[0].receipt?.outcome).toBe('committed')
  }))

test('a tab that froze while opening does not take the name back from a later user', () =>
  scripted({ server: 'plain', signIn: 'token' }, async ({ device, sleep, post }) => {
    device.open().freeze()
    await sleep(10)
    const tab = device.switchTo('bob')
    await sleep(100_000)
    const write = post(tab)
    await sleep(5000)
    expect(write.operations[0].receipt?.outcome).toBe('committed')
  }))

test('a tab that froze just before sending does not send as the next user', () =>
  scripted({ server: 'plain', signIn: 'currentUser' }, async ({ world, device, sleep, post }) => {
    const tab = device.open()
    await sleep(100)
    const write = post(tab)
    const users = device.disk('holdpost-user/simulation').tables
    const requests = users.requests.bind(users)
    // The read of the active user that follows the claim is the last step before the request leaves.
    users.requests = (changes) => {
      if (write.operations.length && tab.outbox.status.sending) {
        users.requests = requests
        tab.freeze(20_000)
        world.scheduler.after(1000, () => device.switchTo('bob'))
      }
      return requests(changes)
    }
    await sleep(60_000)
    expect([device.user, write.operations[0].firstSentAt]).toEqual(['bob', undefined])
  }))

test('a request that has timed out stops asking who the user is', () =>
  scripted(
    { server: 'plain', signIn: 'currentUser', options: { timeoutMs: 5000, backoff: { initialMs: 60_000 } } },
    async ({ device, sleep, post }) => {
      const tab = device.open()
      await sleep(100)
      const users = device.disk('holdpost-user/simulation').tables
      const requests = users.requests.bind(users)
      let reads = 0
      // Each answer comes too late to be trusted.
      users.requests = (changes) => {
        reads++
        tab.freeze(1500)
        return requests(changes)
      }
      post(tab)
      await sleep(25_000)
      expect(reads).toBeGreaterThan(1)
      expect(reads).toBeLessThan(12)
    },
  ))

test('a save behind a recognised patch keeps an edit that came after the patch', async () => {
  const { outbox, seed, stored, server } = await restRig()
  seed('/notes/1', {})
  const base = { baseRevision: '"1"', baseValue: {} }
  server.onWrite = () => {
    server.onWrite = () => undefined
    seed('/notes/1', { first: 1, theirs: 1 }, 3)
    return new Response(null, { status: 504 })
  }
  const { operationId } = await outbox.submit(note({ first: 1 }, { method: 'PATCH', ...base }))
  await outbox.submit(note({ first: 1, second: 1 }, base))
  await outbox.flush()
  await outbox.flush()
  expect((await outbox.receipt(operationId))?.outcome).toBe('committed')
  expect(stored('/notes/1')).toEqual({ first: 1, theirs: 1 })
})

test('work that a tab stored just before it died is sent by a tab that becomes visible', () =>
  scripted({ server: 'holdpost' }, async ({ device, sleep, post }) => {
    device.open()
    const doomed = device.open()
    await sleep(100)
    const write = post(doomed)
    const disk = device.disk('holdpost/simulation/ann')
    const { onCommit } = disk
    disk.onCommit = (...commit) => {
      onCommit?.(...commit)
      doomed.kill()
    }
    await sleep(1000)
    device.revisit()
    await sleep(5000)
    expect(write.operations[0].receipt?.outcome).toBe('committed')
  }))

test('submitting a draft of a closed outbox fails once', async () => {
  const { outbox } = await restRig()
  const draft = outbox.draft('note/1')
  await draft.set({})
  await outbox.close()
  // Vitest fails the run on the second rejection, which nobody handles.
  await expect(draft.submit({ method: 'PUT', url: '/notes/1' })).rejects.toMatchObject({ code: 'closed' })
})

test('a tab that has seen a submitted text follows it, though the other tab has typed on', async () => {
  const { outbox, device, seed, stored } = await restRig()
  seed('/notes/1', {})
  const [mine, other] = [outbox, device.open()].map((tab) => tab.draft('note/1'))
  const request = { method: 'PUT', url: '/notes/1' }
  await other.load({ value: {}, baseRevision: '"1"' })
  await other.set({ first: 1 })
  await mine.get()
  await other.submit(request)
  await other.set({ first: 1, unseen: 1 })
  await mine.set({ first: 1, second: 1 })
  await mine.submit(request)
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ first: 1, second: 1 })
})

test('a tab that froze before a retry does not repeat a POST past the window of its key', () =>
  scripted(
    { server: 'key', signIn: 'token', retentionMs: 60_000 },
    async ({ world, device, sleep, post }) => {
      const tab = device.open()
      world.scenario.faults['lost reply'] = 1
      const write = post(tab)
      while (!write.operations[0]?.effects.length) await sleep(10)
      world.scenario.faults = {}
      const disk = device.disk('holdpost/simulation/ann')
      const { onCommit } = disk
      disk.onCommit = (changes, writer) => {
        onCommit?.(changes, writer)
        const [attempt] = Object.values(disk.tables.peek('lanes', 'events')?.attempts ?? {})
        if (!attempt?.inFlight || !attempt.inDoubt) return
        disk.onCommit = onCommit
        tab.freeze(100_000)
      }
      await sleep(200_000)
      expect(write.operations[0]).toMatchObject({
        effects: { length: 1 },
        review: { reason: 'outcome_unknown' },
      })
    },
  ))

test('typing that missed a submitted update does not overwrite it', async () => {
  const { outbox, seed, stored } = await restRig()
  seed('/notes/1', {})
  const draft = outbox.draft('note/1')
  const request = { method: 'PUT', url: '/notes/1' }
  await draft.load({ value: {}, baseRevision: '"1"' })
  await Promise.all([draft.update({ agent: 1 }), draft.submit(request), draft.set({ typed: 1 })])
  await draft.submit(request)
  expect((await reviewOf(outbox))?.review?.reason).toBe('conflict')
  expect(stored('/notes/1')).toEqual({ agent: 1 })
})

test('data that a view had before a write never counts as having it, whatever the clock says', async () => {
  const { outbox, device } = await restRig()
  const beforeTheStep = { fetchedAt: device.clock.now() + 3_600_000 }
  await outbox.view('post', 5, beforeTheStep)
  await outbox.settled((await defineLike(outbox)({})).operationId)
  expect((await outbox.view('post', 5, beforeTheStep)).value).toBe(6)
})

test('a save made before a view has answered does not follow what the view shows', async () => {
  const { outbox, device, seed, stored } = await restRig()
  seed('/notes/1', {})
  const other = device.open()
  await other.settled((await other.submit(note({ theirs: 1 }, { baseRevision: '"1"' }))).operationId)
  await Promise.all([
    outbox.view('note/1', {}, { revision: '"1"' }),
    outbox.submit(note({ mine: 1 }, { baseRevision: '"1"' })),
  ])
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ theirs: 1 })
})

test('an update that arrived under a failed keystroke is kept as a clash', async () => {
  const { outbox } = await restRig()
  const draft = outbox.draft('note/1')
  await draft.load({ value: {}, baseRevision: '"1"' })
  await Promise.allSettled([draft.update({ agent: 1 }), draft.set({ unstorable() {} })])
  expect((await draft.set({ typed: 1 })).clashes).toEqual([{ agent: 1 }])
})

test('a view of data with no revision does not vouch for the base of a queued patch', async () => {
  const { outbox, device } = await restRig()
  device.setOnline(false)
  await outbox.submit(note({ first: 1 }, { method: 'PATCH', baseRevision: '"2"' }))
  expect((await outbox.view('note/1', { old: 1 })).baseRevision).toBeUndefined()
})

test('a view of old data under a merged patch does not let the next save overwrite the merge', async () => {
  const { outbox, seed, stored } = await restRig({ onConflict: 'merge' })
  seed('/notes/1', { theirs: 1 }, 2)
  const base = { baseRevision: '"1"', baseValue: {} }
  await outbox.submit(note({ first: 1 }, { method: 'PATCH', ...base }))
  await outbox.flush()
  // This server stores a patch as it comes, so the test applies it.
  seed('/notes/1', { theirs: 1, first: 1 }, 3)
  const { value } = await outbox.view('note/1', {}, { revision: '"1"', fetchedAt: 0 })
  await outbox.submit(note({ ...value, second: 1 }, base))
  await outbox.flush()
  expect(stored('/notes/1')).toEqual({ theirs: 1, first: 1, second: 1 })
})

test('a flush that meets a failing disk leaves the probes running', () =>
  scripted({ server: 'holdpost' }, async ({ world, device, sleep, post }) => {
    const tab = device.open()
    world.scenario.faults['503'] = 1
    const write = post(tab)
    while (tab.outbox.status.link !== 'offline') await sleep(10)
    await sleep(50)
    world.scenario.faults = { 'failed commit': 1 }
    const typing = tab.outbox.draft('notes/0').set({})
    const calls = await Promise.allSettled([typing, tab.outbox.flush()])
    expect(calls.map(({ status }) => status)).toEqual(['rejected', 'rejected'])
    world.scenario.faults = {}
    await sleep(60_000)
    expect(write.operations[0].receipt?.outcome).toBe('committed')
  }))

test("whichever of its overlapping results an editor shows last, its next key loses no other editor's text", async () => {
  const { outbox } = await restRig()
  const [mine, other] = [outbox.draft('note/1'), outbox.draft('note/1')]
  await Promise.all([mine.load({ value: 'a' }), other.get()])
  const [shown] = await Promise.all([mine.set('mine'), other.set('other'), mine.get()])
  const { value, clashes } = await mine.set(`${shown.value}!`)
  expect([value, ...clashes].join()).toContain('other')
})

test('"mine" on a chain whose conflict could not be read goes on the condition of its first save', async () => {
  const { outbox, server, seed, stored, send, elapse } = memoryRig()
  seed('/notes/1', {})
  const save = (body: object) => send('PUT', '/notes/1', body, { baseRevision: '"1"' })
  await outbox.settled(await save({ first: 1 }))
  server.front = ({ isWrite }) => answer(isWrite ? 412 : 500)
  await Promise.all([save({ first: 1, second: 1 }), save({ first: 1, second: 1, third: 1 })])
  await elapse(MINUTE)
  server.front = () => undefined
  await outbox.resolve((await reviewOf(outbox)).operationId, 'mine')
  await elapse(MINUTE)
  expect(stored('/notes/1')).toEqual({ first: 1, second: 1, third: 1 })
})

test('a full ledger keeps a receipt for as long as it can expose a replica', async () => {
  const { outbox, seed, send, elapse } = memoryRig({ ledger: { maxReceipts: 1 } })
  const read = async () => (await readEntity(outbox, { entityId: '/notes/1', url: '/notes/1' })).value
  seed('/notes/1', { saves: 0 })
  for (const saves of [1, 2]) {
    await read()
    await outbox.settled(await send('PUT', '/notes/1', { saves }, { baseRevision: `"${saves}"` }))
  }
  await elapse(4000)
  seed('/notes/1', { saves: 0 })
  expect(await read()).toEqual({ saves: 2 })
  await elapse(2000)
  expect(await outbox.receipts()).toHaveLength(1)
})

test("the revisions of a lane's other URL do not hide that a read is a replica's", async () => {
  const { outbox, seed, send } = memoryRig()
  const entityId = '/notes/1'
  seed(entityId, { saved: false }, 8)
  await outbox.settled(await send('PUT', entityId, { saved: true }, { baseRevision: '"8"' }))
  for (let label = 1; label <= 8; label++)
    await outbox.settled(await send('PUT', '/notes/1/labels', { label }, { entityId, optimistic: false }))
  seed(entityId, { saved: false }, 8)
  expect((await readEntity(outbox, { entityId, url: entityId })).value).toEqual({ saved: true })
})

test("a draft that loaded a view follows the view's save, and no patch that was made beside it", async () => {
  const { outbox, device, send } = memoryRig()
  outbox.pause()
  const whole = await send('PUT', '/notes/1', { whole: 1 }, { baseRevision: '"1"' })
  const patch = { entityId: '/notes/1', method: 'PATCH', baseRevision: '"1"' }
  await device.open().submit(note({ patch: 1 }, patch))
  const { value, baseRevision } = await outbox.view('/notes/1', {}, { revision: '"1"' })
  const loaded = await outbox.draft('/notes/1').load({ value, baseRevision })
  expect(baseFrom(loaded.baseRevision)).toEqual({ baseRevision: '"1"', follows: whole })
})

test('a read that found the disk full is stored once it stands in for a later one', () =>
  scripted({ server: 'plain' }, async ({ world, device, sleep }) => {
    const tab = device.open()
    const read = (outbox: Outbox, deviceOnly = false) =>
      readEntity(outbox, { entityId: 'post', load: async () => ({ value: 5 }), deviceOnly })
    await sleep(100)
    device.isFull = true
    await read(tab.outbox)
    device.isFull = false
    world.scenario.faults['late reply'] = 1
    const { headers } = world.history.newWrite(tab)
    const request = () => ({ method: 'POST', url: '/api/events', headers, body: {} })
    await defineMutation(tab.outbox, {
      name: 'like',
      entityId: () => 'post',
      request,
      optimistic: (likes: number) => likes + 1,
    })({})
    while (!tab.outbox.status.sending) await sleep(10)
    await read(tab.outbox)
    expect((await read(device.open().outbox, true)).source).toBe('device')
  }))

test('data that a frozen tab was loading into a draft is dated by the call', () =>
  scripted({ server: 'plain' }, async ({ world, device, sleep }) => {
    const [tab, other] = [device.open(), device.open()]
    await sleep(100)
    tab.freeze(100_000)
    const loading = tab.outbox.draft('post').load({ value: { text: 'old' } })
    const { headers } = world.history.newWrite(other)
    await other.outbox.submit({
      entityId: 'post',
      method: 'PUT',
      url: '/api/settings/0',
      headers,
      body: { text: 'new' },
    })
    await sleep(101_000)
    expect((await loading).value).toEqual({ text: 'new' })
  }))
