/** Chats that the first release of format 2 stored, in a build of that release. */
import { expect, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { bundleReleased, FORMAT_2_COMMIT } from '../format/released.js'
import { launchChromium } from '../support/chromium.js'
import { buildSite } from '../support/serve.js'
import { APP, startChatRig } from './use-chat-rig.js'

const today = await buildSite(APP)
const site = {
  ...today,
  ...(await bundleReleased({ '/released.js': APP }, FORMAT_2_COMMIT)),
  '/released': today['/'].replace('/page.js', '/released.js'),
}
const browser = shareBrowser(launchChromium)
const FIRST = ['user: one', 'assistant: <output-available>A']

async function chatted() {
  const rig = await startChatRig(browser(), site)
  const tab = await rig.open('/released')
  await rig.type(tab, 'one')
  ;(await rig.run(0)).callTool('place')
  ;(await rig.run(1)).end('A')
  await rig.shows(tab, FIRST)
  await rig.is(tab, 'ready')
  return { ...rig, tab }
}

test('a chat opens whole, runs no tool again, goes on, and can be forgotten', async () => {
  const { tab, reload, shows, type, run, is, place } = await chatted()
  await reload(tab)
  await shows(tab, FIRST)
  await type(tab, 'two')
  ;(await run(2)).end('B')
  await shows(tab, [...FIRST, 'user: two', 'assistant: B'])
  await is(tab, 'ready')
  expect([(await run(2)).history.length, place.mock.calls.length]).toEqual([5, 1])
  await tab.evaluate(() => transport.forget('1'))
  await reload(tab)
  await type(tab, 'anew')
  expect((await run(3)).history).toEqual(['user: anew'])
})

test('the messages that wait go in order, each with the answers before it', async () => {
  const { tab, reload, shows, type, run, goDown, waitsFor, state } = await chatted()
  // That release may send before it has noticed the outage, which leaves the message in doubt.
  await tab.evaluate(() => outbox.pause())
  await goDown(tab)
  for (const text of ['two', 'three']) await type(tab, text)
  await waitsFor(tab).toHaveLength(2)
  state.history = state.saved
  await reload(tab)
  await shows(tab, [...FIRST, 'user: two', 'user: three'])
  state.isDown = false
  ;(await run(2)).end('B')
  ;(await run(3)).end('C')
  await shows(tab, [...FIRST, 'user: two', 'assistant: B', 'user: three', 'assistant: C'])
  expect((await run(3)).history.slice(-3)).toEqual(['user: two', 'assistant: B', 'user: three'])
})

test('its receipts bring back nothing that the app’s history lacks', async () => {
  const { tab, reload, type, run, state } = await chatted()
  state.history = [{ id: 'other', role: 'user', parts: [{ type: 'text', text: 'elsewhere' }] }]
  await reload(tab)
  await type(tab, 'two')
  expect((await run(2)).history).toEqual(['user: elsewhere', 'user: two'])
})

test('a released tab that stays open is followed, and sends none of today’s messages without its history', async () => {
  const { tab: old, open, shows, type, run, goDown, waitsFor, state, runs } = await chatted()
  const tab = await open()
  await type(old, 'two')
  ;(await run(2)).end('B')
  await shows(tab, [...FIRST, 'user: two', 'assistant: B'])
  await Promise.all([goDown(old), goDown(tab)])
  for (const text of ['three', 'four']) await type(tab, text)
  await waitsFor(tab).toHaveLength(2)
  await tab.close()
  state.isDown = false
  ;(await run(3)).end('C')
  await waitsFor(old).toEqual(['newer_version'])
  expect(runs).toHaveLength(4)
  await open()
  expect((await run(4)).history.slice(-5)).toEqual([
    'user: two',
    'assistant: B',
    'user: three',
    'assistant: C',
    'user: four',
  ])
})
