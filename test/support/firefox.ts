import puppeteer from 'puppeteer-core'
import { requireProgram } from '../../scripts/programs.mjs'
import type { Browser, Tab } from './browser.js'

/** Keeps Firefox on the loopback address. */
const PREFERENCES = {
  'network.dns.disabled': true,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'toolkit.telemetry.enabled': false,
  'app.update.enabled': false,
  'dom.push.connection.enabled': false,
}

export async function launchFirefox(): Promise<Browser> {
  const driver = await puppeteer.launch({
    browser: 'firefox',
    executablePath: requireProgram('firefox'),
    extraPrefsFirefox: PREFERENCES,
    timeout: 90_000,
  })
  return {
    async open(url) {
      const page = await driver.newPage()
      await page.goto(url)
      return page as Tab
    },
    close: () => driver.close(),
  }
}
