import { expect, test } from 'vitest'
import { en, vi, zh } from '../../src/ui/index.js'
import { until } from '../support/until.js'
import { sharePage } from './rig.js'
import { axeViolations, click, doubleClick, focused, part, texts } from './shadow.js'

const open = sharePage(new URL('page.ts', import.meta.url))
const dialogText = async (page) => (await texts(page, 'pierce/dialog[open]'))[0]
const buttons = (page) => texts(page, 'pierce/dialog[open] button')

/** A POST makes its job, and then the server fails. Nine writes wait for it. */
async function lostCreate(earlier = []) {
  const app = { jobs: [...earlier], writes: [] }
  const rig = await open(async (request) => {
    const { method } = request
    if (method === 'GET' || method === 'HEAD') return Response.json({ results: app.jobs })
    app.writes.push(`${method} ${new URL(request.url).pathname}`)
    if (method !== 'POST') return Response.json({})
    app.jobs.push({ id: 7, ...(await request.json()), created: '2026-05-01 09:41' })
    return new Response(null, { status: 500 })
  })
  await rig.page.evaluate(async () => {
    await outbox.close()
    window.outbox = badge.outbox = panel.outbox = createOutbox({ user: null, name: 'plain' })
    const id = outbox.newId()
    const entityId = `job/${id}`
    const meta = { name: 'Pump' }
    await outbox.submit({
      entityId,
      method: 'POST',
      url: '/jobs',
      body: { title: 'Pump' },
      creates: id,
      meta,
    })
    const put = (entityId, url) => outbox.submit({ entityId, method: 'PUT', url, body: {} })
    for (let step = 0; step < 7; step++) await put(`step/${step}`, `/jobs/${id}/steps/${step}`)
    await put(entityId, `/jobs/${id}`)
    await put('step/0', '/log')
    await put('other', '/other')
  })
  await click(rig.page, part('review'))
  return { ...rig, app }
}

test('the person picks the record that a create made, and its nine writes go on', async () => {
  const twin = { id: 5, title: 'Pump', created: '<b>2025</b>' }
  const { page, app } = await lostCreate([{ id: 4, title: 'Valve' }, twin])
  await expect.poll(() => texts(page, part('waiting'))).toEqual([en.waitingForAnswer('9')])
  await doubleClick(page, part('arrived'), () => until(() => page.$(part('candidate'))))
  expect(await texts(page, part('candidate', ' dd'))).toEqual([
    '5',
    'Pump',
    '<b>2025</b>',
    '7',
    'Pump',
    '2026-05-01 09:41',
  ])
  expect(await page.$('pierce/dialog[open] :is(input, textarea)')).toBeNull()
  expect(await axeViolations(page)).toEqual([])
  await click(page, part('back'))
  expect(await focused(page)).toBe('arrived: It arrived')
  await page.keyboard.press('Enter')
  expect(await focused(page)).toBe(`h3: ${en.whichRecord}`)
  await doubleClick(page, part('this-one', '[aria-label$="7"]'))
  await expect.poll(() => page.evaluate(() => outbox.list())).toEqual([])
  expect(app.writes.filter((write) => write.startsWith('PUT /jobs/7'))).toHaveLength(8)
  expect([app.writes.length, app.jobs.length]).toEqual([11, 3])

  await page.reload()
  await page.evaluate(() => {
    panel.outbox = createOutbox({ user: null, name: 'plain' })
  })
  const saidSo = async () =>
    (await texts(page, part('receipt'))).filter((row) => row.includes(en.saidArrived))
  await expect.poll(saidSo).toEqual([expect.stringMatching(/^PumpCommitted/)])
})

test('a list that cannot be read, or lacks the record, says so and leaves the choice open', async () => {
  const { page, app } = await lostCreate()
  await page.setOfflineMode(true)
  await click(page, part('arrived'))
  await expect.poll(() => dialogText(page)).toContain(en.lookFailed)
  await page.setOfflineMode(false)
  app.jobs.length = 0
  await click(page, part('look-again'))
  await expect.poll(() => dialogText(page)).toContain(en.noRecordFound)
  expect(await dialogText(page)).toContain(en.arrivedUnlistedHelp)
  await click(page, part('unlisted'))
  await expect.poll(() => page.evaluate(() => outbox.status.needsReview)).toBe(8)
  expect(app.writes).toEqual(['POST /jobs', 'PUT /other'])
})

test('a write that creates nothing ends at one press, and only an unknown outcome offers it', async () => {
  const { page, server } = await open()
  server.onWrite = () => 'hang'
  const { operationId } = await page.evaluate(() => save(1))
  await expect.poll(() => server.requests.length).toBe(1)
  await page.evaluate((id) => outbox.cancel(id), operationId)
  await click(page, part('review'))
  await click(page, part('arrived'))
  expect(await page.evaluate((id) => outbox.settled(id), operationId)).toMatchObject({ byPerson: true })
  server.onWrite = () => new Response(null, { status: 422 })
  await page.evaluate(() => save(2))
  await expect.poll(() => texts(page, part('operation'))).toEqual([expect.stringContaining(en.rejectedTitle)])
  await click(page, part('review'))
  expect(await buttons(page)).toEqual([en.later, en.edit, en.discard, en.sendAgain])
})

test('both steps fit a phone, in each language', async () => {
  const { page } = await lostCreate([{ id: 5, title: 'Pump', notes: 'x'.repeat(300) }])
  await page.setViewport({ width: 360, height: 640 })
  for (const [name, strings] of Object.entries({ en, vi, zh })) {
    await page.keyboard.press('Escape')
    await page.evaluate((name) => {
      panel.strings = window[name]
    }, name)
    await click(page, part('review'))
    await expect.poll(() => texts(page, part('waiting'))).toEqual([strings.waitingForAnswer('9')])
    expect(await buttons(page)).toContain(strings.arrived)
    await click(page, part('arrived'))
    await expect.poll(() => texts(page, part('this-one'))).toEqual([strings.thisOne, strings.thisOne])
    const overflows = (nodes) => nodes.filter((node) => node.scrollWidth > node.clientWidth).length
    expect(await page.$$eval('pierce/dialog[open] :is(.body, .foot, ul)', overflows)).toBe(0)
  }
})
