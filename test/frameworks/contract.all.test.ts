import { readFile } from 'node:fs/promises'
import { compile } from 'svelte/compiler'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { aliases } from '../support/aliases.js'
import { bundle } from '../support/bundle.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { startScriptedServer } from '../support/scripted-server.js'
import { buildSite, type Site } from '../support/serve.js'
import { texts } from '../ui/shadow.js'

const sveltePlugin = {
  name: 'svelte',
  setup: (build) =>
    build.onLoad({ filter: /\.svelte$/ }, async ({ path }) => ({
      contents: compile(await readFile(path, 'utf8'), { filename: path, dev: true }).js.code,
    })),
}

// Development builds, which complain of more.
const FRAMEWORKS = [
  ['React', '19', 'react.tsx', {}],
  ['React', '18', 'react.tsx', { alias: { ...aliases, react: 'react18', 'react-dom': 'react-dom18' } }],
  ['Vue', '3', 'vue.ts', { alias: { ...aliases, vue: 'vue/dist/vue.esm-browser.js' } }],
  ['Svelte', '5', 'svelte.ts', { plugins: [sveltePlugin], conditions: ['development'] }],
] as const

let browser: Chromium
beforeAll(async () => {
  browser = await launchChromium()
})
afterAll(() => browser?.close())

describe.each(FRAMEWORKS)('%s %s', (_name, major, entry, options) => {
  let site: Site
  beforeAll(async () => {
    const script = await bundle(new URL(entry, import.meta.url), options)
    site = { ...(await buildSite({ source: '' })), '/page.js': script }
  })

  async function open() {
    const server = await startScriptedServer({ site })
    const seed = (path: string, value: unknown, revision = 1) =>
      server.records.set(path, { body: JSON.stringify(value), revision })
    seed('/notes/1', { text: 'one', tags: ['kept'] })
    seed('/notes/2', { text: 'two' })
    seed('/list', [{ id: 1, text: 'one' }])
    seed('/jobs/1', { count: 3, next: '/more/1', results: [{ id: 1 }, { id: 2 }] })
    seed('/more/1', { results: [{ id: 3 }] })
    seed('/jobs/2', { count: 2, next: '/more/2', results: [{ id: 4, who: 2 }] })
    seed('/more/2', { results: [{ id: 5 }] })
    const page = await browser.driver.newPage()
    const errors: string[] = []
    page.on('pageerror', (error) => errors.push(String(error)))
    page.on('console', (message) => {
      if (['error', 'warn'].includes(message.type()) && message.args().length > 0) errors.push(message.text())
    })
    onTestFinished(async () => {
      await Promise.all([page.close(), server.close()])
      expect(errors).toEqual([])
    })
    await page.goto(server.url)
    const shows = (selector: string, ...expected: string[]) =>
      expect.poll(() => texts(page, selector)).toEqual(expected)
    const showsInput = (text: string) =>
      expect.poll(() => page.evaluate(() => document.querySelector('#text')?.value)).toBe(text)
    await shows('#note, #notes, #counts', 'one committed server', 'one committed', '0 0 0 0 0')
    await showsInput('one')
    return { server, seed, page, shows, showsInput }
  }

  test('an edit keeps its caret, survives a reload, waits, and commits once on its revision', async () => {
    const { server, page, shows, showsInput } = await open()
    expect(await page.evaluate(() => version)).toMatch(new RegExp(`^${major}`))
    await page.focus('#text')
    await page.$eval('#text', (input) => input.setSelectionRange(1, 1))
    await page.keyboard.type('n and o')
    await shows('#note, #counts', 'one draft server', '0 0 0 1 0')
    await expect
      .poll(() => page.evaluate(async () => (await outbox.drafts())[0].value.text))
      .toBe('on and one')
    await page.reload()
    await showsInput('on and one')

    await page.evaluate(() => outbox.pause())
    await page.click('#save', { count: 2 })
    const waiting = 'on and one waiting'
    await shows('p', `${waiting} server`, waiting, `${waiting},${waiting}`, '1 1 0 0 0')
    await page.evaluate(() => outbox.resume())
    await shows('#note, #counts', 'on and one committed server', '0 0 1 0 0')
    expect(server.effects).toMatchObject([{ body: '{"text":"on and one","tags":["kept"]}' }])
    expect(server.requests.find(({ method }) => method === 'PUT').headers['if-match']).toBe('"1"')
  })

  test('a composer is empty as soon as it is sent, and the last answer shows', async () => {
    const { server, page, shows } = await open()
    await page.type('#message', 'one\ntwo\nk\nk\nthree')
    await expect.poll(() => server.effects.map(({ body }) => body)).toEqual(['one', 'two', 'k', 'k'])
    await shows('#counts', '0 0 4 1 0')
    expect(await page.$eval('#message', (input) => input.value)).toBe('three')
    const answer = await page.evaluate(async () => (await outbox.receipts()).at(-1).response.body)
    expect(answer).not.toBe('')
    await shows('output', answer)
  })

  test('a list loads more, follows its filter, and reads again in the foreground', async () => {
    const { seed, page, shows } = await open()
    await shows('#jobs', '1,2 of 3 …')
    await page.click('#jobs', { count: 2 })
    await shows('#jobs', '1,2,3 of 3')
    await page.click('#next')
    await shows('#jobs', '4 of 2 …')

    const other = await browser.driver.newPage()
    await expect.poll(() => page.evaluate(() => document.hidden)).toBe(true)
    seed('/jobs/2', { count: 2, results: [{ id: 4 }, { id: 6 }] })
    await other.close()
    await page.bringToFront()
    await shows('#jobs', '4,6 of 2')
    await page.evaluate(async () => {
      outbox.pause()
      await outbox.submit({ entityId: 'job/4', method: 'PATCH', url: '/job/4', body: { who: 1 } })
    })
    await shows('#jobs', '6 of 2')
  })

  test('follows its arguments, a refresh, a discard and a proposal, and lets go when it is unmounted', async () => {
    const { seed, page, shows, showsInput } = await open()
    await page.click('#rename')
    await shows('#own', 'renamed committed,renamed committed')
    await page.click('#next')
    await showsInput('two')
    seed('/notes/2', { text: 'newer' }, 2)
    await page.click('#refresh')
    await showsInput('newer')
    await page.type('#text', '!')
    await shows('#note, #notes', 'newer draft server', 'one committed')
    await page.click('#discard')
    await showsInput('newer')

    const write = { entityId: 'note/2', method: 'PUT', url: '/notes/2', body: { text: 'proposed' } }
    const { proposalId } = await page.evaluate((write) => propose(outbox, write), write)
    await shows('#counts', '0 0 0 0 1')
    await page.evaluate((proposalId) => approve(outbox, proposalId), proposalId)
    // The proposal's answer and the write each leave a receipt.
    await shows('#counts', '0 0 2 0 0')
    await showsInput('proposed')

    expect(await page.evaluate(() => countListeners())).toBeGreaterThan(0)
    await page.evaluate(() => unmount())
    await expect.poll(() => page.evaluate(() => countListeners())).toBe(0)
  })
})
