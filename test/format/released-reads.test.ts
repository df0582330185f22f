/** Today's kept reads in one table with those of format 2's first release, whose tab is still open. */
import { randomUUID } from 'node:crypto'
import { expect, onTestFinished, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { startScriptedServer } from '../support/scripted-server.js'
import { buildSite } from '../support/serve.js'
import { bundleReleased, FORMAT_2_COMMIT } from './released.js'

const APP = {
  source: `
    import { createOutbox, readEntity, readList } from 'holdpost'
    Object.assign(window, {
      start: (options) => void Object.assign(window, { outbox: createOutbox({ user: null, ...options }) }),
      read: async (url, deviceOnly) => (await readEntity(outbox, { entityId: 'note/1', url, deviceOnly })).value,
      async list(deviceOnly, url = '/notes', rest = {}) {
        const shape = { prefix: 'note/', idOf: ({ id }) => id, itemsOf: ({ results }) => results }
        return (await readList(outbox, { ...shape, url, deviceOnly, ...rest })).rows.map(({ value }) => value.text)
      },
      fill: (id) => readEntity(outbox, { entityId: 'file/' + id, load: () => ({ value: 'x'.repeat(800) }) }),
      async patch(id, body) {
        await outbox.submit({ entityId: 'note/' + id, method: 'PATCH', url: '/notes/' + id, body })
      },
    })`,
}
const today = await buildSite(APP)
const site = {
  ...today,
  ...(await bundleReleased({ '/released.js': APP }, FORMAT_2_COMMIT)),
  '/released': today['/'].replace('/page.js', '/released.js'),
}
const chromium = shareBrowser(launchChromium)

async function twoTabs(options = {}) {
  const server = await startScriptedServer({ site })
  const [old, tab] = [await chromium().open(`${server.url}/released`), await chromium().open(server.url)]
  onTestFinished(async () => {
    for (const page of [old, tab]) await page.close()
    await server.close()
  })
  const name = randomUUID()
  for (const page of [old, tab]) await page.evaluate((options) => start(options), { name, ...options })
  const seed = (path: string, value: unknown) =>
    server.records.set(path, { body: JSON.stringify(value), revision: 1 })
  function seedText(text: string) {
    seed('/notes/1', { id: 1, text })
    seed('/notes', { results: [{ id: 1, text }] })
  }
  seedText('old')
  const both = (page, deviceOnly: boolean) =>
    page.evaluate(async (only) => [(await read('/notes/1', only))?.text, await list(only)], deviceOnly)
  return { name, server, old, tab, seed, seedText, both }
}

test('what the release kept stands in until today’s code has read that URL, and stays the old tab’s', async () => {
  const { old, tab, seed, seedText, both } = await twoTabs()
  await both(old, false)
  expect(await both(tab, true)).toEqual(['old', ['old']])
  const paged = await tab.evaluate(() => list(true, '/notes', { pages: 2, nextOf: ({ json }) => json.next }))
  expect(paged).toEqual(['old'])
  seedText('new')
  await both(tab, false)
  expect([await both(tab, true), await both(old, true)]).toEqual([
    ['new', ['new']],
    ['old', ['old']],
  ])
  seed('/summary/1', { id: 1 })
  await old.evaluate(() => read('/summary/1'))
  expect(await both(tab, true)).toEqual(['new', ['new']])
})

test('where takes a row in from a list that the release kept', async () => {
  const { old, tab, seed } = await twoTabs()
  seed('/mine', { results: [] })
  await old.evaluate(() => list(false))
  const mine = await tab.evaluate(async () => {
    outbox.pause()
    await patch(1, { isMine: true })
    return list(false, '/mine', { where: ({ isMine }) => isMine })
  })
  expect(mine).toEqual(['old'])
})

test('a 404 ends what the release kept too', async () => {
  const { server, old, tab, both } = await twoTabs()
  await both(old, false)
  server.records.clear()
  await both(tab, false)
  for (const page of [old, tab]) expect(await both(page, true)).toEqual([null, []])
})

test('when the old tab prunes a receipt, today’s reads have its write', async () => {
  const { name, old, tab, seed, both } = await twoTabs({ ledger: { maxReceipts: 1 } })
  await both(tab, false)
  await tab.evaluate(() => outbox.close())
  for (const id of [1, 2, 3]) {
    if (id > 1) seed(`/notes/${id}`, {})
    await old.evaluate((id) => patch(id, { text: 'saved' }).then(outbox.flush), id)
  }
  await expect.poll(() => old.evaluate(() => outbox.receipts({ entityId: 'note/1' }))).toEqual([])
  await tab.evaluate((name) => start({ name }), name)
  expect(await both(tab, true)).toEqual(['saved', ['saved']])
})

test('each release evicts the other’s reads, within one bound', async () => {
  const { old, tab, both } = await twoTabs({ maxReadBytes: 2000 })
  for (const [reader, filler] of [
    [old, tab],
    [tab, old],
  ]) {
    await both(reader, false)
    expect(await both(reader, true)).toEqual(['old', ['old']])
    for (const id of [1, 2, 3]) await filler.evaluate((id) => fill(id), id)
    expect(await both(reader, true)).toEqual([null, []])
  }
})
