import { once } from 'node:events'
import { readlink } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import puppeteer, { type Browser, type Page } from 'puppeteer-core'
import { requireProgram } from '../../scripts/programs.mjs'
import { makeScratchFolder, removeFolder } from './scratch.js'

/** A name for 127.0.0.1 that is not a secure context. */
export const INSECURE_HOST = 'insecure.test'

const FLAGS = [
  '--disable-gpu',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  `--host-resolver-rules=MAP ${INSECURE_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost`,
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]

export interface Chromium {
  /** The running browser, which `killAndRelaunch` replaces. */
  readonly driver: Browser
  /** Opens a new tab. */
  open(url: string): Promise<Page>
  /** Sends SIGKILL to all of the browser's processes, then starts it on the same profile. */
  killAndRelaunch(): Promise<void>
  close(): Promise<void>
}

/** Starts Chromium on a new on-disk profile. */
export async function launchChromium(): Promise<Chromium> {
  const profile = await makeScratchFolder('chromium')
  const start = () =>
    puppeteer.launch({
      executablePath: requireProgram('chromium'),
      userDataDir: profile,
      args: FLAGS,
      timeout: 90_000,
    })
  let driver = await start()

  async function kill() {
    const child = driver.process()
    if (!child?.pid) throw new Error('Chromium has no process to kill.')
    const exited = once(child, 'exit')
    // Puppeteer starts the browser as the leader of a process group of its own.
    process.kill(-child.pid, 'SIGKILL')
    await exited
    // Chromium makes it outside the profile, and deletes it only when it ends in good order.
    await removeFolder(dirname(await readlink(join(profile, 'SingletonSocket'))))
  }

  return {
    get driver() {
      return driver
    },
    async open(url) {
      const page = await driver.newPage()
      await page.goto(url)
      return page
    },
    async killAndRelaunch() {
      await kill()
      driver = await start()
    },
    async close() {
      await driver.close()
      await removeFolder(profile)
    },
  }
}
