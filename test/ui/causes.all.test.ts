import { en, vi, zh } from 'holdpost/ui'
import { expect, test } from 'vitest'
import { sharePage } from './rig.js'
import { axeViolations, click, part, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const BUTTONS = 'pierce/dialog button'
const details = (page) => texts(page, part('operation', ' .detail'))
const badge = async (page) => (await texts(page, part('badge')))[0]
const words = async (page) => (await texts(page, 'pierce/#title, #help')).join(' | ')

test.each(['causes', 'waits', 'failures'])(
  'each of the %s has words of its own in each language',
  (group) => {
    const all = [en, zh, vi].flatMap((strings) => Object.values(strings[group]))
    expect(new Set(all).size).toBe(3 * Object.keys(en[group]).length)
  },
)

test('a write whose parent was discarded does not blame the server, and can be sent anyway', async () => {
  const { page, server } = await open()
  server.onWrite = ({ url }) => (url === '/notes/1' ? new Response(null, { status: 422 }) : undefined)
  await page.evaluate(async () => save(2, { text: 'child' }, { dependsOn: (await save(1)).operationId }))
  await expect
    .poll(() => details(page))
    .toEqual([`${en.rejectedTitle} · HTTP 422`, expect.stringContaining('Waits for another change')])
  await click(page, part('review'))
  await click(page, part('theirs'))
  await click(page, part('review', '[aria-label$="note/2"]'))
  expect(await words(page)).toMatch(/^This could not be sent \| It depends on another change/)
  expect((await texts(page, 'pierce/dialog[open]'))[0]).not.toMatch(/server/)
  expect(await texts(page, BUTTONS)).toEqual(['Decide later', 'Edit', 'Discard', 'Send anyway'])
  await click(page, part('mine'))
  await expect.poll(() => server.effects.map(({ url }) => url)).toEqual(['/notes/2'])
})

test('a write that needs the id of a cancelled create can only be discarded', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    const id = outbox.newId()
    const create = await save(id, {}, { method: 'POST', url: '/notes', creates: id })
    await save(2, { parent: id })
    await outbox.cancel(create.operationId)
    outbox.resume()
  })
  await click(page, part('review'))
  expect(await words(page)).toContain(en.cannotSendAgain)
  expect(await texts(page, BUTTONS)).toEqual(['Decide later', 'Discard'])
})

test.each([
  ['zh', zh],
  ['vi', vi],
])('in %s, only the server’s own words stay as they came', async (name, strings) => {
  const { page, server } = await open()
  server.onWrite = ({ url }) =>
    url === '/notes/1'
      ? Response.json({ detail: 'Too long' }, { status: 422 })
      : new Response(null, { status: 207 })
  await page.evaluate(async (name) => {
    panel.strings = window[name]
    await save(1)
    await save(2)
  }, name)
  await expect.poll(() => details(page)).toEqual([strings.rejectedTitle, strings.outcomeUnknownTitle])
  for (const [id, cause, quoted] of [
    [1, 'refused', ['Too long']],
    [2, 'partial', []],
  ]) {
    await click(page, part('review', `[aria-label$="note/${id}"]`))
    expect(await words(page)).toContain(strings.causes[cause])
    expect(await texts(page, part('explanation'))).toEqual(quoted)
    await click(page, part('theirs'))
  }
  await expect
    .poll(async () =>
      (await texts(page, part('receipt', ' .detail'))).map((text) => text.split(' · ').slice(1)),
    )
    .toEqual([[strings.mayHaveArrived], ['Too long']])
})

test('a write that has failed for five minutes is shown as stuck, with why and since when', async () => {
  const { page, server } = await open()
  server.onWrite = () => new Response(null, { status: 500 })
  await page.evaluate(() => save(1))
  await expect.poll(() => details(page)).toEqual([expect.stringContaining('The server had an error')])
  await expect.poll(() => badge(page)).toBe('1 waiting')
  await page.evaluate(() => skipTime(301_000))
  await click(page, part('retry'))
  await expect.poll(() => badge(page)).toMatch(/^1 stuck · The server had an error · Since .*\d:\d\d/)
  await expect.poll(() => texts(page, part('stuck', ' .chip'))).toEqual(['Stuck'])
  expect(await texts(page, part('oldest'))).toEqual([
    expect.stringMatching(/^Oldest unsent change: .*\d:\d\d/),
  ])
  expect(await axeViolations(page)).toEqual([])
  server.onWrite = () => undefined
  await click(page, part('retry'))
  await expect.poll(() => badge(page)).toBe('Nothing waiting')
  await expect.poll(() => texts(page, part('oldest'))).toEqual([''])
})

test('a write far down the queue that waits for an id which nothing creates is shown first', async () => {
  const { page, server } = await open()
  server.onWrite = () => 'hang'
  await page.evaluate(async () => {
    await Promise.all(Array.from({ length: 110 }, () => save(1)))
    await save(2, { parent: outbox.newId() })
  })
  await expect.poll(() => badge(page)).toBe(`1 stuck · ${en.waits.no_creator} · Sending 110`)
  await expect.poll(async () => (await details(page))[0]).toContain(en.waits.no_creator)
})

test('says that a write waits for a sign-in', async () => {
  const { page, server } = await open()
  server.onWrite = () => new Response(null, { status: 401 })
  await page.evaluate(() => save(1))
  await expect.poll(() => details(page)).toEqual([expect.stringMatching(/^[^·]+ · Waits for you to sign in/)])
  await expect.poll(() => badge(page)).toBe('Sign in to send · 1 waiting')
})

test('says that a write waits for the pace that the server asked for', async () => {
  const { page, server } = await open()
  server.onWrite = () => new Response(null, { status: 429, headers: { 'retry-after': '600' } })
  await page.evaluate(() => save(1))
  await expect.poll(() => details(page)).toEqual([expect.stringContaining(en.failures.later)])
  await page.evaluate(() => save(2, {}, { url: '/notes/1' }))
  await expect
    .poll(async () => (await details(page))[1])
    .toContain(`${en.waits.pace} · Next retry in 10 minutes`)
})

test('says that a write waits for a newer version of the app', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    await save(1)
    const done = (request) =>
      new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)))
    const database = await done(indexedDB.open('holdpost/ui'))
    const store = database.transaction('operations', 'readwrite').objectStore('operations')
    const [record] = await done(store.getAll())
    await done(store.put({ ...record, capabilities: ['telepathy'] }))
    outbox.resume()
  })
  await expect.poll(() => details(page)).toEqual([expect.stringContaining(en.waits.newer_version)])
})

test('shows the outbox’s problem, in the badge and in full', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    badge.outbox = panel.outbox = createOutbox({
      name: 'unproven',
      user: 'ann',
      headers: () => ({ 'x-csrf-token': 'a' }),
    })
    await panel.outbox.submit({ entityId: 'note/1', method: 'PUT', url: '/notes/1', body: {} })
  })
  await expect.poll(() => badge(page)).toMatch(/^Needs attention/)
  const problem = await page.evaluate(() => panel.outbox.status.problem)
  expect(await texts(page, part('problem', ' p'))).toEqual([en.problemHelp, problem])
})
