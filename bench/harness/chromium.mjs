import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import puppeteer from 'puppeteer-core'
import { requireProgram } from '../../scripts/programs.mjs'

/** No step of a sample may take longer. */
const STEP_TIMEOUT_MS = 300_000
/** Chromium goes on starting for a moment after it answers. */
const START_UP_MS = 700

const FLAGS = [
  '--disable-gpu',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
]

export async function launchChromium(profileFolder) {
  const browser = await puppeteer.launch({
    executablePath: requireProgram('chromium'),
    userDataDir: profileFolder,
    args: FLAGS,
    // Otherwise every request and body would be copied to the driver.
    networkEnabled: false,
    timeout: 90_000,
    protocolTimeout: STEP_TIMEOUT_MS,
  })
  await sleep(START_UP_MS)
  return browser
}

export async function killChromium(browser) {
  const child = browser.process()
  const exited = once(child, 'exit')
  // Puppeteer starts the browser as the leader of a process group of its own.
  process.kill(-child.pid, 'SIGKILL')
  await exited
}
