import { expect, onTestFinished, test, vi } from 'vitest'
import { browserPorts } from '../../src/browser/ports.js'
import { bundle } from '../support/bundle.js'

// What only the ports may use, since some platform lacks it or a test has to replace it.
const OF_THE_PLATFORM =
  `crypto document window self location navigator localStorage indexedDB BroadcastChannel
  globalThis fetch setTimeout setInterval performance Date.now Math.random process Buffer`.split(/\s+/)

/** The bundler replaces only real uses of a global, and no local name or comment. */
async function globalsIn(path: string) {
  const define = Object.fromEntries(OF_THE_PLATFORM.map((name, at) => [name, `PLATFORM_${at}_`]))
  const code = await bundle({ source: `export * from './src/${path}.ts'` }, { define, format: 'esm' })
  return OF_THE_PLATFORM.filter((_, at) => code.includes(`PLATFORM_${at}_`))
}

test.each(['outbox/outbox', 'outbox/extension', 'reads/reads', 'agent/index', 'uploads/index'])(
  '%s reaches the platform only through the ports',
  async (path) => expect(await globalsIn(path)).toEqual([]),
)

test('the browser’s ports do reach it', async () => {
  expect(await globalsIn('browser/ports')).toEqual(expect.arrayContaining(['crypto', 'Date.now', 'fetch']))
})

test.each([
  ['BroadcastChannel', { BroadcastChannel: undefined }],
  ['structuredClone', { structuredClone: undefined }],
  ['locks', { navigator: {} }],
])('a browser that lacks %s is told so at the start', (piece, lacks) => {
  onTestFinished(() => vi.unstubAllGlobals())
  vi.stubGlobal('indexedDB', {})
  vi.stubGlobal('navigator', { locks: {} })
  expect(browserPorts('notes').problem).toBeUndefined()
  for (const [name, value] of Object.entries(lacks)) {
    vi.stubGlobal(name, value)
    if (!value) delete globalThis[name]
  }
  expect(browserPorts('notes').problem).toBe(`This browser is too old: it lacks ${piece}`)
})
