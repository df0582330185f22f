import { expect, test } from 'vitest'
import { shareBrowser } from '../browser/rig.js'
import { launchChromium } from '../support/chromium.js'
import { buildSite } from '../support/serve.js'
import { APP, startChatRig } from './use-chat-rig.js'

const site = await buildSite(APP)
const browser = shareBrowser(launchChromium)
const start = () => startChatRig(browser(), site)

test('messages, Stop, regenerate, an edit and a removal show in both tabs, and last through a reload', async () => {
  const { open, reload, type, click, run, shows, is } = await start()
  const [tab, other] = [await open(), await open()]
  const bothShow = (lines) => Promise.all([shows(tab, lines), shows(other, lines)])
  await type(tab, 'one')
  ;(await run(0)).say('Wrong')
  await bothShow(['user: one', 'assistant: Wrong'])
  await is(tab, 'streaming')
  await click(other, 'stop')
  await is(tab, 'ready')
  await click(other, 'regenerate')
  ;(await run(1)).end('A')
  await bothShow(['user: one', 'assistant: A'])
  await click(tab, 'edit')
  ;(await run(2)).say('B')
  await type(tab, 'two')
  ;(await run(2)).end('')
  ;(await run(3)).end('C')
  await bothShow(['user: edited', 'assistant: B', 'user: two', 'assistant: C'])
  await is(tab, 'ready')
  await click(tab, 'remove')
  await bothShow(['user: two', 'assistant: C'])
  await reload(tab)
  await type(tab, 'three')
  expect((await run(4)).history).toEqual(['user: two', 'assistant: C', 'user: three'])
})

test('a second message waits for an approval, which is asked once through an outage and a reload', async () => {
  const { open, reload, type, click, run, shows, goDown, waitsFor, state, pay } = await start()
  const tab = await open()
  await goDown(tab)
  for (const text of ['one', 'two']) await type(tab, text)
  await waitsFor(tab).toHaveLength(2)
  state.isDown = false
  ;(await run(0)).callTool('pay')
  await shows(tab, ['user: one', 'assistant: <approval-requested>', 'user: two'])
  await waitsFor(tab).toEqual(['tool'])
  await goDown(tab)
  await click(tab, 'approve')
  await waitsFor(tab).toHaveLength(2)
  state.history = state.saved
  await reload(tab)
  await shows(tab, ['user: one', 'assistant: <approval-responded>', 'user: two'])
  state.isDown = false
  ;(await run(1)).end('A')
  ;(await run(2)).end('B')
  await shows(tab, ['user: one', 'assistant: <output-available>A', 'user: two', 'assistant: B'])
  expect(pay).toHaveBeenCalledOnce()
})

test.each([
  ['deny', ['assistant: <output-denied>A']],
  ['stop', ['assistant: <output-denied>']],
])('after %s in one tab, the tool does not run, and both show that', async (button, lines) => {
  const { open, type, click, run, shows, pay } = await start()
  const [tab, other] = [await open(), await open()]
  await type(tab, 'one')
  ;(await run(0)).callTool('pay')
  await shows(other, ['user: one', 'assistant: <approval-requested>'])
  await click(other, button)
  if (button === 'deny') (await run(1)).end('A')
  for (const each of [tab, other]) await shows(each, ['user: one', ...lines])
  expect(pay).not.toHaveBeenCalled()
})

test('a page’s tool runs in one tab, and not again when that tab closes under it', async () => {
  const { open, type, run, shows, goDown, waitsFor, state, place } = await start()
  const tab = await open()
  await goDown(tab)
  await type(tab, 'one')
  await waitsFor(tab).toHaveLength(1)
  const other = await open()
  await shows(other, ['user: one'])
  state.isDown = false
  ;(await run(0)).callTool('place')
  ;(await run(1)).end('A')
  const lines = ['user: one', 'assistant: <output-available>A']
  await shows(other, lines)
  expect(place).toHaveBeenCalledOnce()

  place.mockReturnValue(new Promise(() => {}))
  await type(tab, 'two')
  ;(await run(2)).callTool('place')
  await expect.poll(() => place.mock.calls.length).toBe(2)
  await type(other, 'three')
  await waitsFor(other).toEqual(['tool'])
  await tab.close()
  ;(await run(3)).end('B')
  await shows(other, [...lines, 'user: two', 'assistant: <output-error>', 'user: three', 'assistant: B'])
  expect(place).toHaveBeenCalledTimes(2)
})

test.each([
  [true, 'ready', 'Xin chào'],
  [false, 'error: The answer was cut off', 'Xin '],
])('after a reload in mid-answer, where the server resumes: %s', async (resumes, status, text) => {
  const { open, reload, type, run, shows, is, state } = await start()
  state.resumes = resumes
  const tab = await open()
  await type(tab, 'one')
  ;(await run(0)).say('Xin ')
  await shows(tab, ['user: one', 'assistant: Xin '])
  await reload(tab)
  ;(await run(0)).end('chào')
  await shows(tab, ['user: one', `assistant: ${text}`])
  await is(tab, status)
  await type(tab, 'two')
  expect((await run(1)).history).toEqual(['user: one', `assistant: ${text}`, 'user: two'])
})
