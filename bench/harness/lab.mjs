import { mkdtempSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { CONTENDERS } from '../contenders.mjs'
import { startBackend } from './backend.mjs'
import { killChromium, launchChromium } from './chromium.mjs'
import { removeFolder } from './folders.mjs'
import { Link } from './link.mjs'

/** Lets a new page, and the one closed before it, come to rest. */
const REST_MS = 150

/** A browser on a profile of its own and a server process, for one sample at a time. */
export class Lab {
  #scriptFolder
  #folder
  #profiler
  #contender
  #origin
  #link
  #pages = new Set()
  #pageErrors = []

  static async start(scriptFolder) {
    const lab = new Lab()
    lab.#scriptFolder = scriptFolder
    lab.#folder = mkdtempSync(join(scriptFolder, 'lab-'))
    await lab.startBrowser()
    lab.backend = startBackend(scriptFolder)
    return lab
  }

  /** Runs `measure` with a new origin and a new database. */
  async sample(contender, measure, profiler) {
    const dataFolder = mkdtempSync(join(this.#folder, 'data-'))
    this.#contender = CONTENDERS[contender]
    this.#profiler = profiler
    this.#pageErrors = []
    this.#origin = await this.backend.call('open', {
      databasePath: join(dataFolder, 'server.db'),
      scriptFolder: this.#scriptFolder,
    })
    try {
      const figures = await measure()
      if (this.#pageErrors.length > 0) throw this.#pageErrors[0]
      return figures
    } finally {
      this.#link?.close()
      this.#link = undefined
      await this.closeTabs()
      await this.backend.call('close')
      removeFolder(dataFolder)
    }
  }

  /** Puts a link between this sample's tabs and a server, in place of the server's own latency. */
  async openLink(serverOrigin = this.#origin) {
    await this.backend.call('setLatency', 0)
    this.#link = await Link.open(serverOrigin)
    this.#origin = this.#link.origin
    return this.#link
  }

  /** A tab with the contender's script loaded. `call` runs one of the steps in page/actions.mjs. */
  async loadTab() {
    const { script, settings = {} } = this.#contender
    const page = await this.browser.newPage()
    this.#pages.add(page)
    page.on('pageerror', (error) => this.#pageErrors.push(error))
    await page.goto(`${this.#origin}/page/${script}`)
    await sleep(REST_MS)
    const call = (action, ...args) => page.evaluate((name, values) => actions[name](...values), action, args)
    return {
      settings,
      call,
      /** As `call`, for the steps that `--profile` covers. */
      timed: (action, ...args) => {
        const step = () => call(action, ...args)
        return this.#profiler ? this.#profiler.record({ lab: this, page, script, action }, step) : step()
      },
      async heapBytes() {
        const session = await page.createCDPSession()
        await session.send('HeapProfiler.collectGarbage')
        const { usedSize, backingStorageSize = 0 } = await session.send('Runtime.getHeapUsage')
        await session.detach()
        return usedSize + backingStorageSize
      },
    }
  }

  async openTab({ online, settings }) {
    const tab = await this.loadTab()
    await tab.call('setOnline', online)
    await tab.call('open', { ...tab.settings, ...settings })
    await sleep(REST_MS)
    return tab
  }

  async closeTabs() {
    for (const page of this.#pages) await page.close()
    this.#pages.clear()
  }

  async stopBrowser({ kill = false } = {}) {
    this.#pages.clear()
    await (kill ? killChromium(this.browser) : this.browser.close())
  }

  /** Starts the browser on the lab's profile. */
  async startBrowser() {
    this.browser = await launchChromium(join(this.#folder, 'profile'))
  }

  async close() {
    // After a failure, either may have ended already.
    await Promise.allSettled([this.stopBrowser(), this.backend.close()])
    removeFolder(this.#folder)
  }
}
