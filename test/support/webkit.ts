import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { requireProgram } from '../../scripts/programs.mjs'
import type { Browser, Tab } from './browser.js'
import { makeScratchFolder, removeFolder } from './scratch.js'
import { listen } from './serve.js'
import { until } from './until.js'

async function webDriver(method: string, url: string, body?: object) {
  const response = await fetch(url, { method, body: body && JSON.stringify(body) })
  const { value } = await response.json()
  if (!response.ok) throw new Error(`WebKitWebDriver: ${value.error}: ${value.message}`)
  return value
}

/** Starts WebKitWebDriver on a virtual display, with a home folder of its own. */
async function startDriver() {
  const home = await makeScratchFolder('webkit')
  const { url, close: freePort } = await listen(createServer())
  await freePort()
  const child = spawn(
    requireProgram('xvfb'),
    ['-a', requireProgram('webkit'), `--port=${new URL(url).port}`, '--host=127.0.0.1'],
    { detached: true, stdio: 'ignore', env: { ...process.env, HOME: home, TMPDIR: home } },
  )
  const exited = once(child, 'exit')
  await until(() => {
    if (child.exitCode !== null) throw new Error(`WebKitWebDriver ended with code ${child.exitCode}.`)
    return webDriver('GET', `${url}/status`).catch(() => false)
  })
  return {
    url,
    async stop() {
      process.kill(-Number(child.pid), 'SIGTERM')
      await exited
      await removeFolder(home)
    },
  }
}

/** WebDriver has one current window, so calls on tabs run one after another, never side by side. */
export async function launchWebKit(): Promise<Browser> {
  const driver = await startDriver()
  const { sessionId } = await webDriver('POST', `${driver.url}/session`, {
    capabilities: { alwaysMatch: { timeouts: { script: 60_000 } } },
  }).catch(async (error) => {
    await driver.stop()
    throw error
  })
  const session = `${driver.url}/session/${sessionId}`
  const firstWindow = await webDriver('GET', `${session}/window`)
  let lastCall: Promise<unknown> = Promise.resolve()

  function inWindow(handle: string, method: string, path: string, body?: object) {
    const call = lastCall.then(async () => {
      await webDriver('POST', `${session}/window`, { handle })
      return webDriver(method, session + path, body)
    })
    lastCall = call.catch(() => {})
    return call
  }

  return {
    async open(url) {
      const { handle } = await inWindow(firstWindow, 'POST', '/window/new', { type: 'tab' })
      const tab: Tab = {
        async evaluate(script, ...args) {
          // As text, because WebDriver turns `undefined` into `null`.
          const text = await inWindow(handle, 'POST', '/execute/sync', {
            script: `return (async () => JSON.stringify({ result: await (${script})(...arguments) }))()`,
            args,
          })
          return JSON.parse(text).result
        },
        goto: (url) => inWindow(handle, 'POST', '/url', { url }),
        reload: () => inWindow(handle, 'POST', '/refresh', {}),
        close: () => inWindow(handle, 'DELETE', '/window'),
      }
      await tab.goto(url)
      return tab
    },
    close: driver.stop,
  }
}
