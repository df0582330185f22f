import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { type Chromium, launchChromium } from '../../support/chromium.js'
import { startDjango } from './backends.js'
import { makeStackFolder } from './device.js'
import { GUIDE, startGateway, startGuideNginx } from './gateway.js'
import { writePython } from './manual.js'
import type { RunningStack } from './stack.js'
import { startWire } from './wire.js'

/** Django REST Framework with the views of one module, and the guide's Python added to it. */
export async function startGuideDjango(folder: string, views = 'rest_views'): Promise<RunningStack> {
  await writeFile(join(folder, 'urls.py'), `from ${views} import urlpatterns\n`)
  await writePython(GUIDE, folder)
  return startDjango(folder, 'urls')
}

interface Layout {
  startApp(folder: string): Promise<RunningStack>
  behindNginx?: boolean
  keepsSlashes?: boolean
  /** More scripts, by path. */
  scripts?: Record<string, string>
}

/** For one test: a new profile → `link` → nginx, if asked for → the gateway → `tap` → the app. */
async function startSite(chromium: Chromium, { startApp, behindNginx, keepsSlashes, scripts = {} }: Layout) {
  const folder = await makeStackFolder()
  for (const [path, script] of Object.entries(scripts)) await writeFile(join(folder, 'public', path), script)
  const { port, database } = await startApp(folder)
  const tap = await startWire(port)
  const gateway = await startGateway(folder, tap.port, { keepsSlashes })
  const link = await startWire(behindNginx ? await startGuideNginx(folder, gateway.port) : gateway.port)
  const profile = await chromium.driver.createBrowserContext()
  onTestFinished(() => profile.close())

  /** With `script`, its globals replace those of rig/page.ts. */
  async function openTab(script?: string) {
    const tab = await profile.newPage()
    await tab.goto(`${link.url}/app.html`)
    if (script) await tab.addScriptTag({ url: script })
    return tab
  }
  return { database, tap, gateway, link, openTab }
}

export type Site = Awaited<ReturnType<typeof startSite>>
export type Tab = Awaited<ReturnType<Site['openTab']>>

/** One Chromium for the tests of a file. */
export function shareSites() {
  let chromium: Chromium
  beforeAll(async () => {
    chromium = await launchChromium()
  })
  afterAll(() => chromium?.close())
  return (layout: Layout) => startSite(chromium, layout)
}

/** Signs Ann in, and gives the options of her outbox. Its waits are short, so that faults cost the test little. */
export async function signInAnn(tab: Tab) {
  await tab.evaluate(() => signIn())
  const user = await tab.evaluate(async () => String((await plainRequest('GET', '/api/me')).value.id))
  await tab.evaluate((user) => rememberUser(user), user)
  return { user, endpoint: '/api/holdpost', probe: '/api/me', backoff: { initialMs: 50, maxMs: 200 } }
}
