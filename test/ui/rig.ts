import { en, vi, zh } from 'holdpost/ui'
import type { Page } from 'puppeteer-core'
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest'
import type { Entry } from '../support/bundle.js'
import { type Chromium, launchChromium } from '../support/chromium.js'
import { startScriptedServer } from '../support/scripted-server.js'
import { buildSite, type Handler, type Site, serveSite } from '../support/serve.js'
import { isFullSuite } from '../support/suite.js'

/** One browser for a file's tests. Each test gets a server, and so an origin and storage, of its own. */
export function sharePage(entry: Entry) {
  let browser: Chromium
  let site: Site
  beforeAll(async () => {
    ;[browser, site] = await Promise.all([launchChromium(), buildSite(entry)])
  })
  afterAll(() => browser?.close())

  /** `handler` takes the place of the scripted server. */
  return async (handler?: Handler) => {
    const server = await (handler
      ? serveSite(site, handler)
      : startScriptedServer({ honoursKeys: true, site }))
    const context = await browser.driver.createBrowserContext()
    const errors: string[] = []
    onTestFinished(async () => {
      await Promise.all([context.close(), server.close()])
      expect(errors).toEqual([])
    })
    async function openTab() {
      const page = await context.newPage()
      page.on('pageerror', (error) => errors.push(String(error)))
      // React reports a hydration mismatch and its other complaints here. Failed requests have no arguments.
      page.on('console', (message) => {
        if (message.type() === 'error' && message.args().length > 0) errors.push(message.text())
      })
      await page.goto(server.url)
      return page
    }
    return { server, page: await openTab(), openTab }
  }
}

export const LANGUAGES = Object.entries(isFullSuite ? { en, vi, zh } : { en }).map(([language, strings]) => ({
  language,
  strings,
}))

/** Gives the page's elements the strings of a language. */
export function speak(page: Page, language: string) {
  return page.$$eval(
    'main > *',
    (elements, language) => {
      for (const element of elements) element.strings = window[language]
    },
    language,
  )
}
