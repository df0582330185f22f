import type { Page } from 'puppeteer-core'
import type { Tab } from '../support/browser.js'
import { until } from '../support/until.js'

export const list = (tab: Tab) => tab.evaluate(() => outbox.list())
export const status = (tab: Tab) => tab.evaluate(() => outbox.status)
export const settled = (tab: Tab, id: string) => tab.evaluate((id) => outbox.settled(id), id)
export const outcomes = (tab: Tab, ids: string[]) =>
  tab.evaluate((ids) => Promise.all(ids.map(async (id) => (await outbox.settled(id)).outcome)), ids)

/** Submits one "+1" for each text, without waiting in between. */
export const incrementAll = (tab: Tab, counter: string, texts: string[]) =>
  tab.evaluate((counter, texts) => Promise.all(texts.map((text) => increment(counter, text))), counter, texts)

export const inReview = (tab: Tab, id: string) =>
  until(async () => (await list(tab)).find((one) => one.operationId === id && one.status === 'needs_review'))

/** The parts of each queued operation that no reload or attempt may change. */
export async function frozenParts(tab: Tab) {
  return (await list(tab)).map(({ operationId, entityId, baseRevision, payloadHash, createdAt }) => ({
    operationId,
    entityId,
    baseRevision,
    payloadHash,
    createdAt,
  }))
}

/** Freezes a tab as Chromium does in the background, and gives a function that thaws it. */
export async function freeze(page: Page) {
  const devtools = await page.createCDPSession()
  await devtools.send('Page.setWebLifecycleState', { state: 'frozen' })
  return async () => {
    await devtools.send('Page.setWebLifecycleState', { state: 'active' })
    await until(() => page.evaluate(() => activity.lifeCycle.slice(-2).join() === 'freeze,resume'))
  }
}
