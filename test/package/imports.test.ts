import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative, sep } from 'node:path'
import { expect, test } from 'vitest'
import { root } from '../support/aliases.js'

const source = join(root, 'src')
const CLIENT = ['index', 'browser', 'reads', 'outbox', 'core', 'protocol']

/** What each part of `src` may import beside itself: other parts, and packages. */
const ALLOWED = {
  protocol: [],
  core: ['protocol'],
  outbox: ['core', 'protocol'],
  browser: ['outbox', 'core', 'protocol'],
  reads: ['outbox', 'core', 'protocol'],
  index: CLIENT,
  'merge-text': ['core', 'node-diff3'],
  worker: ['index', 'browser', 'outbox', 'core'],
  live: ['index', 'agent', 'reads', 'outbox', 'core'],
  clients: ['agent', 'outbox', 'core', 'ai'],
  react: ['live', 'index', 'agent', 'react', 'ui'],
  vue: ['live', 'index', 'agent', 'vue', 'ui'],
  svelte: ['live', 'index', 'agent', 'svelte'],
  agent: ['protocol', 'outbox', 'core'],
  uploads: ['outbox', 'core'],
  ui: ['index', 'agent', 'outbox', 'core'],
  server: ['protocol', 'node:', 'better-sqlite3', 'pg', 'express', 'fastify'],
  node: [...CLIENT, 'node:', 'better-sqlite3'],
  encryption: ['outbox', 'core', '@noble/ciphers', '@noble/hashes'],
  gateway: ['server', 'core', 'protocol', 'node:', 'better-sqlite3', 'pg', 'httpxy'],
  testing: [...CLIENT, 'node:'],
  cli: ['testing', 'gateway', 'protocol', 'node:'],
}

/** The same inside `src/outbox`, where each folder may also use the shared files. */
const SHARED = ['api', 'options', 'ports', 'settings']
const FOLDERS = {
  store: [],
  events: ['store'],
  ledger: ['store'],
  queue: ['store', 'events', 'ledger'],
  views: ['store', 'ledger', 'queue'],
  drafts: ['store', 'ledger', 'queue', 'views'],
  guard: ['store', 'events'],
  runner: ['store', 'events', 'ledger', 'queue', 'guard'],
  fetch: ['store', 'events', 'ledger', 'queue', 'guard', 'runner'],
}

const files = readdirSync(source, { recursive: true })
  .filter((file) => /\.tsx?$/.test(file))
  .map((file) => ({ name: file.replaceAll(sep, '/'), text: readFileSync(join(source, file), 'utf8') }))

const imports = files.flatMap(({ name, text }) =>
  [...text.matchAll(/(?:^(?:import|export|\}).* from |^import |import\()'([^']+)'/gm)].map(
    ([, specifier]) => ({
      from: name,
      to: specifier.startsWith('.')
        ? relative(source, join(source, dirname(name), specifier))
            .replaceAll(sep, '/')
            .replace(/\.js$/, '.ts')
        : specifier.match(/^node:|^(@[^/]+\/)?[^/]+/)[0],
    }),
  ),
)

const partOf = (path: string) => (path.startsWith('@') ? path : path.split(/[/.]/)[0])
const folderOf = (path: string) => path.split(/[/.]/)[1]

test('imports run only in the directions that the layout allows', () => {
  expect(imports.length).toBeGreaterThan(files.length)
  const isAllowed = (from, to) => to === from || ALLOWED[from].includes(to)
  expect(imports.filter(({ from, to }) => !isAllowed(partOf(from), partOf(to)))).toEqual([])
})

test('each folder of the outbox uses only those below it', () => {
  const inner = imports.filter(({ from, to }) => /^outbox\/.*\//.test(from) && partOf(to) === 'outbox')
  expect(new Set(inner.map(({ from }) => folderOf(from)))).toEqual(new Set(Object.keys(FOLDERS)))
  const isAllowed = (from, to) => to === from || [...SHARED, ...FOLDERS[from]].includes(to)
  expect(inner.filter(({ from, to }) => !isAllowed(folderOf(from), folderOf(to)))).toEqual([])
})

test('no file of the client or its elements imports itself by way of others, not even for a type', () => {
  const cleared = new Set()
  const cycles = []
  const visit = (file, path) => {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' > '))
    else if (!cleared.has(file)) {
      for (const { from, to } of imports) if (from === file) visit(to, [...path, file])
      cleared.add(file)
    }
  }
  for (const { name } of files) if ([...CLIENT, 'ui'].includes(partOf(name))) visit(name, [])
  expect(cycles).toEqual([])
})

test('in the outbox, only the store names a table', () => {
  const naming = files.filter(
    ({ name, text }) =>
      ['outbox', 'core', 'worker'].includes(partOf(name)) &&
      /\bStoreTransaction\b|\.transact\(|\.(get|put|range|delete)\('(meta|operations|payloads|lanes)'/.test(
        text,
      ),
  )
  expect(new Set(naming.map(({ name }) => dirname(name)))).toEqual(new Set(['outbox/store']))
})
