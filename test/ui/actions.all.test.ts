import { expect, onTestFinished, test } from 'vitest'
import { openTestApp } from '../support/test-app.js'
import { until } from '../support/until.js'
import { sharePage } from './rig.js'
import { axeViolations, click, doubleClick, focused, part, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const LABELS = part('operation', ' .label')
const message = async (page) => (await texts(page, part('message', '[role=status]')))[0]
const queued = (page) => page.evaluate(async () => (await outbox.list()).map(({ entityId }) => entityId))

test('double clicks cancel one operation, and only once the person has agreed', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    for (const id of [1, 2, 3]) await save(id)
  })
  const question = () => texts(page, 'pierce/dialog[open] bdi')
  await expect.poll(() => texts(page, LABELS)).toHaveLength(3)
  await doubleClick(page, part('cancel'), () => until(async () => (await question()).length))
  expect([await question(), await focused(page)]).toEqual([['note/1'], 'h2: Cancel this change?'])
  await click(page, part('keep'))
  expect(await queued(page)).toHaveLength(3)

  // The worst case: once the question has gone, the next row's Cancel lies under the pointer.
  await click(page, part('cancel'))
  await doubleClick(page, part('confirm'), async () => {
    await expect.poll(() => texts(page, LABELS)).toEqual(['note/2', 'note/3'])
    await (await page.$(part('cancel'))).hover()
  })
  expect(await message(page)).toBe('#1 note/1: Cancelled. It did not take effect.')
  expect([await queued(page), await question()]).toEqual([['note/2', 'note/3'], []])
})

test('a cancel first names what depends on the operation, near or far', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    outbox.pause()
    const id = outbox.newId()
    await save(1, {}, { method: 'POST', url: '/notes', creates: id })
    await save(1)
    const photo = await save(2, { parent: id }, { meta: { name: 'Photo' } })
    await save(3, {}, { dependsOn: photo.operationId, meta: { name: 'Caption' } })
    await save(4)
  })
  await click(page, part('cancel'))
  await expect.poll(() => texts(page, part('consequence', ' li'))).toEqual(['Photo', 'Caption'])
  expect((await texts(page, part('consequence')))[2]).toMatch(/^Later changes to the same item/)
  expect(await axeViolations(page)).toEqual([])
})

test('only deliveries count as progress', async () => {
  const { page, server } = await open()
  server.records.set('/notes/1', { body: '{}', revision: 2 })
  server.onWrite = ({ url }) => (url === '/notes/3' ? 'hang' : undefined)
  const progress = () => texts(page, 'pierce/.progress')
  await page.evaluate(async () => {
    outbox.pause()
    await save(1, { text: 'mine' }, { baseRevision: '"1"' })
    const { operationId } = await save(2)
    await save(3)
    await outbox.cancel(operationId)
    outbox.resume()
  })
  await page.waitForSelector(part('review'), { visible: true })
  expect(await progress()).toEqual([])
  await page.evaluate(() => save(4))
  await expect.poll(progress).toEqual(['1 of 2 done'])
})

test('names each row by its meta.name, in the ledger and after a reload too', async () => {
  const { page } = await open()
  await page.evaluate(async () => {
    await outbox.settled((await save(1, {}, { meta: { name: 'Boiler' } })).operationId)
    await save(2, { parent: outbox.newId() }, { meta: { name: 'Roof', floor: 3 } })
  })
  await page.reload()
  await expect.poll(() => texts(page, 'pierce/.label')).toEqual(['Roof', 'Boiler'])
  await page.evaluate(() => {
    panel.labelOf = ({ meta }) => meta.floor && `Floor ${meta.floor}`
  })
  await expect.poll(() => texts(page, 'pierce/.label')).toEqual(['Floor 3', 'Boiler'])
})

test('sends again all that failed alike, beyond the page, and no others', async () => {
  const { page, server } = await open()
  server.records.set('/notes/conflict', { body: '{}', revision: 2 })
  server.onWrite = ({ url }) =>
    url === '/notes/conflict' ? undefined : new Response(null, { status: url === '/notes/other' ? 422 : 404 })
  await page.evaluate(async () => {
    await save('other')
    await save('conflict', { text: 'mine' }, { baseRevision: '"1"' })
    await Promise.all(Array.from({ length: 27 }, (_, id) => save(id)))
  })
  await until(() => page.evaluate(() => outbox.status.needsReview === 29))
  server.onWrite = () => undefined
  await click(page, part('send-alike'))
  await expect.poll(() => texts(page, 'pierce/#title')).toEqual(['Send 27 again?'])
  expect(await texts(page, part('consequence'))).toEqual([
    expect.stringMatching(/^None of these.*and 22 more$/),
  ])
  await click(page, part('confirm'))
  await expect.poll(() => queued(page)).toEqual(['note/other', 'note/conflict'])
  expect(server.effects).toHaveLength(27)
  expect(await message(page)).toBe('Put back in the queue: 27')
  await expect.poll(() => focused(page)).toBe('h2: Outbox')
})

test('warns before it sends again what may have taken effect', async () => {
  const { page, server } = await open()
  server.onWrite = () => new Response(null, { status: 207 })
  await page.evaluate(() => Promise.all([save(1), save(2)]))
  await click(page, part('send-alike'))
  await expect.poll(() => texts(page, part('consequence'))).toEqual([expect.stringContaining('twice')])
  await click(page, part('keep'))
  expect(await page.evaluate(() => outbox.receipts())).toEqual([])
})

test.each([
  ['committed', 'Too late to cancel. The server had already answered it.'],
  ['cancelled', 'Cancelled. It did not take effect.'],
])('the message of an unconfirmed cancel follows its receipt: %s', async (outcome, words) => {
  const app = await openTestApp()
  onTestFinished(app.close)
  let link = 'failing'
  const { page } = await open(async (request) => {
    const isWrite = request.method === 'POST'
    if (link === 'up' || (link === 'failing' && !isWrite)) return app.fetch(request)
    if (link === 'failing' && outcome === 'committed') await app.fetch(request)
    link = 'down'
    return new Response(null, { status: 503 })
  })
  await page.evaluate(() => {
    panel.outbox = createOutbox({ name: 'wrapped', user: null, endpoint: '/api/holdpost' })
    return panel.outbox.submit({ entityId: 'c', method: 'POST', url: '/api/counters/1', body: { text: 'a' } })
  })
  await until(() => link === 'down')
  await click(page, part('cancel'))
  await click(page, part('confirm'))
  await expect.poll(() => message(page)).toContain('not confirmed')
  link = 'up'
  await page.evaluate(() => panel.outbox.flush())
  await expect.poll(() => message(page)).toBe(`#1 c: ${words}`)
  expect(await app.effects()).toHaveLength(outcome === 'committed' ? 1 : 0)
})
