import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import type { Page } from 'puppeteer-core'
import { until } from '../support/until.js'

const AXE = readFileSync(createRequire(import.meta.url).resolve('axe-core/axe.min.js'), 'utf8')

const STEADY_WITHIN_MS = 10_000

/** Selects by `part`, inside any shadow root. */
export const part = (name: string, rest = '') => `pierce/[part~="${name}"]${rest}`

/** The text of every visible match. */
export function texts(page: Page, selector: string): Promise<string[]> {
  return page.$$eval(selector, (nodes) =>
    nodes.filter((node) => node.checkVisibility()).map((node) => node.textContent),
  )
}

/** Clicks the first visible match with the mouse, once there is one and it has stopped moving. */
export async function click(page: Page, selector: string) {
  await until(async () => {
    for (const handle of await page.$$(selector)) {
      if (!(await handle.isVisible())) continue
      // A redraw may replace the element before it has stopped moving. Its successor is then looked for.
      const clicking = handle.asLocator().setTimeout(STEADY_WITHIN_MS).click()
      return clicking.then(
        () => true,
        (error) => (error.name === 'TimeoutError' ? false : Promise.reject(error)),
      )
    }
  })
}

export async function replaceText(page: Page, selector: string, text: string) {
  const input = await page.waitForSelector(selector, { visible: true })
  await input.evaluate((node) => {
    node.focus()
    node.select()
  })
  await page.keyboard.sendCharacter(text)
}

/** The `part`, or else the tag, and the text of the focused element. */
export function focused(page: Page): Promise<string> {
  return page.evaluate(() => {
    let node = document.activeElement
    while (node.shadowRoot?.activeElement) node = node.shadowRoot.activeElement
    return `${node.part.item(node.part.length - 1) ?? node.localName}: ${node.ariaLabel ?? node.textContent}`
  })
}

/** Everything that axe-core objects to, whatever its impact. */
export async function axeViolations(page: Page): Promise<string[]> {
  await page.evaluate(AXE)
  return page.evaluate(async () => {
    const { violations } = await axe.run()
    return violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`))
  })
}

/** A double click with the mouse. `between` lets the page answer the first half before the second comes. */
export async function doubleClick(page: Page, selector: string, between = async (): Promise<unknown> => {}) {
  await click(page, selector)
  await between()
  await page.mouse.down({ clickCount: 2 })
  await page.mouse.up({ clickCount: 2 })
}

/** Saves pictures at a desk's and a phone's width, if `HOLDPOST_SCREENSHOTS` names a folder. */
export async function screenshot(page: Page, name: string) {
  const folder = process.env.HOLDPOST_SCREENSHOTS
  for (const width of folder ? [360, 800] : []) {
    await page.setViewport({ width, height: 640 })
    await page.screenshot({ path: `${folder}/${name}-${width}.png` })
  }
}

/** Whether the page's outbox has stored this text as an edit in a dialog, so that a reload will keep it. */
export function hasKeptEdit(page: Page, text: string): Promise<boolean> {
  return page.evaluate(async (text) => {
    const done = (request) =>
      new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)))
    const { name } = (await indexedDB.databases()).find(({ name }) => name.startsWith('holdpost/'))
    const database = await done(indexedDB.open(name))
    const records = await done(database.transaction('extras').objectStore('extras').getAll())
    database.close()
    return records.some(({ key, value }) => key[0] === 'edits' && JSON.stringify(value).includes(text))
  }, text)
}
