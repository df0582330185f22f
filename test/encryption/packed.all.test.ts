import { mkdir, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { build } from 'esbuild'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { startServer } from '../node/rig.js'
import { pack, run } from '../package/pack.js'
import { root } from '../support/aliases.js'
import { launchChromium } from '../support/chromium.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { kindsFoundUnder, TEXTS } from './planted-texts.js'

/** The first visit stores a write and changes the passphrase. The second has the old one, and the third the new. */
const VISITS = `
  import { changeSecret, encryptWith } from 'holdpost/encryption'

  async function visits(options) {
    const open = (secret) => createOutbox({ name: 'clinic', user: null, encryption: encryptWith(() => secret), ...options })
    const first = open('first passphrase')
    first.pause()
    const { operationId } = await first.submit({ entityId: 'a', method: 'PUT', url: '/notes/1', body: '${TEXTS.body}' })
    await changeSecret(first, 'second passphrase')
    await first.close()
    const second = open('first passphrase')
    const refusal = await second.list().catch((error) => error.code)
    await second.close()
    return [refusal, (await open('second passphrase').settled(operationId)).outcome].join()
  }`

let folder: string
let app: string
beforeAll(async () => {
  folder = await makeScratchFolder('encryption')
  app = join(folder, 'app')
  await mkdir(app)
  await writeFile(join(app, 'package.json'), '{ "type": "module" }')
  await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', await pack(folder))
  // Installing it would compile SQLite again.
  await symlink(join(root, 'node_modules/better-sqlite3'), join(app, 'node_modules/better-sqlite3'))
}, 300_000)
afterAll(() => removeFolder(folder))

test('the packed file encrypts in Node, and lets the script end', async () => {
  const server = await startServer()
  const script = `import { createOutbox } from 'holdpost/node'
    ${VISITS}
    console.log(await visits({ baseUrl: '${server.url}', directory: './data' }))`
  await writeFile(join(app, 'kiosk.js'), script)
  expect(await run(app, process.execPath, 'kiosk.js')).toBe('wrong_secret,committed\n')
  expect(server.effects.map(({ body }) => body)).toEqual([TEXTS.body])
  expect(await kindsFoundUnder(join(app, 'data'))).toEqual([])
})

test('the packed file encrypts in a page', async () => {
  const contents = `import { createOutbox } from 'holdpost'
    ${VISITS}
    window.visits = visits`
  const { outputFiles } = await build({ stdin: { contents, resolveDir: app }, bundle: true, write: false })
  const site = { '/': '<!doctype html><script src="/page.js"></script>', '/page.js': outputFiles[0].text }
  const server = await startServer({ site })
  const browser = await launchChromium()
  onTestFinished(() => browser.close())
  const tab = await browser.open(server.url)
  expect(await tab.evaluate(() => visits())).toBe('wrong_secret,committed')
  expect(server.effects.map(({ body }) => body)).toEqual([TEXTS.body])
})
