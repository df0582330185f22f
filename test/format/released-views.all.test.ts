/** The reads, tokens and saves of format 2's first release, with today's code in a second tab. */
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
    const outbox = createOutbox({ name: new URLSearchParams(location.search).get('name'), user: null })
    const note = { entityId: 'note/1', url: '/notes/1' }
    Object.assign(window, {
      outbox,
      draft: outbox.draft('note/1'),
      read: (deviceOnly) => readEntity(outbox, { ...note, deviceOnly }),
      list: (deviceOnly) => readList(outbox, { prefix: 'note/', url: '/notes', idOf: ({ id }) => id, deviceOnly }),
      send: async (method, body, baseRevision) => (await outbox.submit({ ...note, method, body, baseRevision })).operationId,
      submitDraft: async () => (await draft.submit({ method: 'PUT', url: note.url })).operationId,
    })`,
}
const today = await buildSite(APP)
const site = {
  ...today,
  ...(await bundleReleased({ '/released.js': APP }, FORMAT_2_COMMIT)),
  '/released': today['/'].replace('/page.js', '/released.js'),
}
const chromium = shareBrowser(launchChromium)

async function twoTabs() {
  const server = await startScriptedServer({ site })
  const name = randomUUID()
  const old = await chromium().open(`${server.url}/released?name=${name}`)
  const tab = await chromium().open(`${server.url}/?name=${name}`)
  onTestFinished(async () => {
    for (const page of [old, tab]) await page.close().catch(() => {})
    await server.close()
  })
  const seed = (path: string, value: unknown, revision = 1) =>
    server.records.set(path, { body: JSON.stringify(value), revision })
  seed('/notes/1', { title: 'old' })
  seed('/notes', [{ id: 1, title: 'old' }])
  await tab.evaluate(() => outbox.pause())
  await expect.poll(() => old.evaluate(() => outbox.status.paused)).toBe(true)
  return { server, old, tab, seed, stored: () => JSON.parse(server.records.get('/notes/1').body) }
}

const fateOf = (tab, operationId: string) =>
  tab.evaluate(async (operationId) => {
    const [queued] = await outbox.list({ operationId })
    return queued ? queued.review?.reason : (await outbox.receipt(operationId)).outcome
  }, operationId)

test('its kept reads open with its unsent edits on top', async () => {
  const { old, tab } = await twoTabs()
  await old.evaluate(async () => {
    await list()
    await send('PATCH', { pinned: true }, (await read()).baseRevision)
  })
  expect(await tab.evaluate(async () => [await read(true), await list(true)])).toMatchObject([
    { source: 'device', value: { title: 'old', pinned: true } },
    { source: 'device', rows: [{ value: { title: 'old', pinned: true } }] },
  ])
})

test.each([
  ['old', 'tab'],
  ['tab', 'old'],
])(
  'a draft that the %s page loaded from a view is saved by the other, on that view’s save',
  async (from, to) => {
    const rig = await twoTabs()
    await rig[from].evaluate(async () => {
      await send('PUT', { first: 1 }, (await read()).baseRevision)
      await draft.load(await read())
    })
    const id = await rig[to].evaluate(() => draft.update({ second: 1 }).then(submitDraft))
    await rig.tab.evaluate(() => outbox.resume())
    await expect.poll(() => fateOf(rig.tab, id)).toBe('committed')
    expect(rig.stored()).toEqual({ first: 1, second: 1 })
  },
)

test('it saves on a token of today’s', async () => {
  const { old, tab, server } = await twoTabs()
  const { baseRevision } = await tab.evaluate(() => read())
  const id = await old.evaluate((token) => send('PUT', { saved: 1 }, token), baseRevision)
  await tab.evaluate(() => outbox.resume())
  await expect.poll(() => fateOf(tab, id)).toBe('committed')
  expect(server.effects[0].headers['if-match']).toBe('"1"')
})

const BESIDE = {
  'a queued save': (old, _, view) => old.evaluate((view) => send('PUT', view.value, view.baseRevision), view),
  'a token that the app kept': (_, tab, view) =>
    tab.evaluate((view) => send('PUT', view.value, view.baseRevision), view),
  'a draft with edits': (old, tab, view) =>
    old
      .evaluate((view) => draft.load(view).then(() => draft.update({ text: 'typed' })), view)
      .then(() => tab.evaluate(() => submitDraft())),
  'a clean draft': (old, tab, view) =>
    old
      .evaluate((view) => draft.load(view), view)
      .then(() => tab.evaluate(() => draft.update({ text: 'typed' }).then(submitDraft))),
}

test.each(Object.keys(BESIDE).flatMap((kind) => ['open', 'closed'].map((state) => [kind, state])))(
  '%s that shows a patch beside its base overwrites nothing, with the old tab %s',
  async (kind, state) => {
    const { old, tab, seed, server, stored } = await twoTabs()
    // The patch had landed as revision 2, and somebody has changed the title since.
    seed('/notes/1', { title: 'theirs' }, 3)
    server.onWrite = ({ method }) =>
      method === 'PATCH' ? new Response(null, { status: 204, headers: { etag: '"2"' } }) : undefined
    const view = await old.evaluate(() => send('PATCH', { title: 'mine' }, '"1"').then(() => read()))
    expect(view.baseRevision).toContain('+')
    const id = await BESIDE[kind](old, tab, view)
    if (state === 'closed') await old.close()
    await tab.evaluate(() => outbox.resume())
    await expect.poll(() => fateOf(tab, id)).toBe('conflict')
    expect(stored()).toEqual({ title: 'theirs' })
    await tab.evaluate(async (id) => outbox.settled((await outbox.resolve(id, 'mine')).operationId), id)
    expect(stored().title).toBe('mine')
  },
)
