import { randomUUID } from 'node:crypto'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { BrowserContext, Page } from 'puppeteer-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { until } from '../support/until.js'
import { startWorkbench, type Workbench } from '../support/workbench.js'
import { click, part, replaceText, texts } from '../ui/shadow.js'

/** The workbench's API, as one user. */
export function apiOf(url: string, user = randomUUID()) {
  const send = (method: string, path: string, body?: unknown, headers = {}) =>
    fetch(`${url}/api/${path}`, {
      method,
      headers: {
        authorization: `Bearer ${encodeURIComponent(user)}`,
        'content-type': 'application/json',
        ...headers,
      },
      body: JSON.stringify(body),
    })
  return {
    user,
    send,
    get: async (path: string) => (await send('GET', path)).json(),
    put: (id: string, text: string, title = id) => send('PUT', `documents/${id}`, { title, text }),
    /** The text of a large import, put together from its documents. */
    async textsOf(name: string) {
      let whole = ''
      for (const { id, title } of await (await send('GET', 'documents')).json())
        if (title.startsWith(name)) whole += (await (await send('GET', `documents/${id}`)).json()).text
      return whole
    },
    /** The revision counts the writes that took effect. */
    async stored(id: string) {
      const response = await send('GET', `documents/${id}`)
      return { text: (await response.json()).text, revision: response.headers.get('etag') }
    },
  }
}

/** What a person does in one tab of the workbench. */
export function tabOf(page: Page) {
  const tab = {
    page,
    click: (selector: string) => click(page, selector),
    fill: (name: string, text: string) => replaceText(page, `[name=${name}]`, text),
    value: async (name: string) =>
      (await page.waitForSelector(`[name=${name}]`)).evaluate((node) => node.value),
    texts: (selector: string) => texts(page, selector),
    shows: (selector: string, expected: unknown[]) =>
      expect.poll(() => texts(page, selector)).toEqual(expected),
    showsState: (state: string) => tab.shows('.editor > .row > .chip', [state]),
    showsText: (text: string) => expect.poll(() => tab.value('text')).toBe(text),
    showsQueue: (states: unknown[]) => tab.shows(part('operation', ' .chip'), states),
    showsLedger: (outcomes: string[]) => tab.shows(part('receipt', ' .chip'), outcomes),
    async open(id: string) {
      await tab.click(`nav a[href="#document=${id}"]`)
      await page.waitForSelector(`nav a[href="#document=${id}"][aria-current=page]`)
      await page.waitForSelector('[name=text]')
    },
    async create(title: string, text: string) {
      await tab.click('[name=new]')
      await page.waitForFunction(() => document.activeElement.name === 'title')
      await tab.fill('title', title)
      await tab.save(text)
      return page.evaluate(() => location.hash.split('=')[1])
    },
    async save(text: string) {
      await tab.fill('text', text)
      await tab.click('[name=save]')
      await page.waitForSelector('[name=save][aria-disabled=true]')
    },
    async connect(connected: boolean) {
      await tab.click(`[name=connection][aria-checked=${!connected}]`)
      await page.waitForSelector(`[name=connection][aria-checked=${connected}]`)
    },
    // The lists above it may arrive in mid-click, and move it.
    setFault: (fault: string) =>
      until(async () => {
        await tab.click(`[name=fault][value=${fault}]`)
        return page.$(`[name=fault][value=${fault}]:checked`)
      }),
    /** Documents are read ahead one by one, so all before this one are kept by then. */
    untilAskedFor: (id: string) =>
      page.waitForFunction(
        (id) => performance.getEntries().some(({ name }) => name.includes(`/api/documents/${id}`)),
        {},
        id,
      ),
    async say(question: string) {
      await tab.fill('question', question)
      await page.keyboard.press('Enter')
    },
    async importFiles(files: Record<string, string | Buffer>) {
      const folder = await makeScratchFolder('import')
      onTestFinished(() => removeFolder(folder))
      for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content)
      const input = await page.waitForSelector('[type=file]')
      await input.uploadFile(...Object.keys(files).map((name) => join(folder, name)))
    },
    async setLabel(label: string) {
      await tab.fill('label', label)
      await page.keyboard.press('Enter')
    },
  }
  return tab
}

/** `prepare` runs in the page, before the workbench does. */
export async function openTab(context: BrowserContext, url: string, user: string, prepare = () => {}) {
  const page = await context.newPage()
  await page.setViewport({ width: 1360, height: 900 })
  await page.evaluateOnNewDocument((user) => {
    if (!localStorage.getItem('workbench-user')) localStorage.setItem('workbench-user', user)
  }, user)
  await page.evaluateOnNewDocument(prepare)
  await page.goto(url)
  return tabOf(page)
}

/** As a tab does that is frozen or busy, this one misses other tabs' edits, and no late read shows them. */
function missNews() {
  window.BroadcastChannel = class extends BroadcastChannel {
    constructor(name) {
      super(`${name} apart`)
    }
  }
  const { fetch } = window
  window.fetch = (input, init = input) =>
    init.method === 'GET' && String(input.url ?? input).includes('/api/documents/')
      ? new Promise(() => {})
      : fetch(input, init)
}

/** One workbench and one browser for a file's tests. Each test has a user, and each device storage, of its own. */
export function shareWorkbench() {
  const shared = {} as { workbench: Workbench; browser: Chromium }
  beforeAll(async () => {
    ;[shared.workbench, shared.browser] = await Promise.all([startWorkbench(), launchChromium()])
  })
  afterAll(() => Promise.all([shared.workbench?.close(), shared.browser?.close()]))

  return () => {
    const { workbench, browser } = shared
    const api = apiOf(workbench.url)
    async function openDevice(prepare?: () => void) {
      const context = await browser.driver.createBrowserContext()
      const errors: unknown[] = []
      onTestFinished(async () => {
        await context.close()
        expect(errors).toEqual([])
      })
      const tab = await openTab(context, workbench.url, api.user, prepare)
      tab.page.on('pageerror', (error) => errors.push(error))
      const another = (prepare?: () => void) => openTab(context, workbench.url, api.user, prepare)
      return { ...tab, openTab: () => another(), openBusyTab: () => another(missNews) }
    }
    return { workbench, browser, api, openDevice }
  }
}
