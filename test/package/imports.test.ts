import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join, relative } from 'node:path'
import { expect, test } from 'vitest'
import { root } from '../support/aliases.js'

const source = join(root, 'src')
const CLIENT = ['index', 'browser', 'outbox', 'core', 'protocol']

/** What each part of `src` may import beside itself: other parts, and packages. */
const ALLOWED = {
  protocol: [],
  core: ['protocol'],
  outbox: ['core', 'protocol'],
  browser: ['outbox', 'core'],
  index: CLIENT,
  'merge-text': ['node-diff3'],
  worker: ['index', 'browser', 'outbox'],
  react: ['index', 'react', 'ui'],
  ui: ['index'],
  server: ['protocol', 'node:', 'better-sqlite3', 'pg', 'express', 'fastify'],
  testing: [...CLIENT, 'node:'],
  cli: ['testing', 'protocol', 'node:'],
}

const partOf = (path: string) => relative(source, path).split(/[/\\.]/)[0]

test('imports run only in the directions that the layout allows', () => {
  const files = readdirSync(source, { recursive: true }).filter((file) => /\.tsx?$/.test(file))
  const imports = files.flatMap((name) => {
    const file = join(source, name)
    const specifiers = readFileSync(file, 'utf8').matchAll(
      /(?:^(?:import|export|\}).* from |^import |import\()'([^']+)'/gm,
    )
    return [...specifiers].map(([, specifier]) => ({
      name,
      from: partOf(file),
      to: specifier.startsWith('.')
        ? partOf(join(dirname(file), specifier))
        : specifier.match(/^node:|^[^/]+/)[0],
    }))
  })
  expect(imports.length).toBeGreaterThan(files.length)
  expect(imports.filter(({ from, to }) => to !== from && !ALLOWED[from].includes(to))).toEqual([])
})
