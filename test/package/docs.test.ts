import { readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'
import { aliases, root } from '../support/aliases.js'
import { brokenLinks } from './links.js'
import { pages, samples, sectionOf } from './samples.js'
import { typeCheck } from './type-check.js'

test('every sample in the manual type-checks', () => {
  expect(samples.length).toBeGreaterThan(10)
  // A sample that sets no option uses the outbox that the app has made.
  const app = { file: 'app.ts', code: "declare global { const outbox: import('holdpost').Outbox }" }
  expect(typeCheck([app, ...samples])).toBe('')
})

test('every link in the manual leads to a file, and to a heading in it', () => {
  const paths = [...pages.map(({ path }) => path), 'CHANGELOG.md', 'CONTRIBUTING.md']
  expect(brokenLinks(root, paths)).toEqual([])
})

/** The names that a source file exports, types included. */
function exportsOf(path: string): string[] {
  const text = readFileSync(path, 'utf8')
  const found = (pattern: RegExp) => [...text.matchAll(pattern)].map(([, match]) => match)
  return [
    ...found(/^export (?:async )?(?:function|const|class|interface|type) (\w+)/gm),
    ...found(/^export (?:type )?\{([^}]*)\}/gm).flatMap((list) => list.match(/\w+(?=\s*(,|$))/g) ?? []),
    ...found(/^export (?:type )?\* from '(.*)\.js'/gm).flatMap((file) =>
      exportsOf(join(dirname(path), `${file}.ts`)),
    ),
  ]
}
const exported = Object.fromEntries(
  Object.entries(aliases)
    .filter(([, path]) => path.endsWith('.ts'))
    .map(([subpath, path]) => [subpath, exportsOf(path)]),
)

test('the manual names every export of every subpath, types included', () => {
  const guides = pages.filter(({ path }) => path !== 'docs/architecture.md')
  // A type's name in a sample or in prose, such as Status, may be chance.
  const named = guides.flatMap(({ text }) => [
    ...(text.replace(/^```.*?^```/gms, '').match(/`[^`]+`/g) ?? []),
    ...(text.match(/^import .* from 'holdpost.*/gm) ?? []),
  ])
  const words = new Set(named.flatMap((code) => code.match(/\w+/g) ?? []))
  expect(exported.holdpost).toEqual(expect.arrayContaining(['createOutbox', 'Outbox', 'ErrorCode']))
  expect(exported['holdpost/react']).toContain('useDraft')
  const unnamed = Object.entries(exported).flatMap(([subpath, names]) =>
    names.filter((name) => !words.has(name)).map((name) => `${subpath}: ${name}`),
  )
  expect(unnamed).toEqual([])
})

test.each(['docs/reference.md', 'docs/server.md'])('each type that %s lists is exported there', (path) => {
  const rows = [...sectionOf(path, 'Types').matchAll(/^\| (?:`(.*?)` )?\| (`.*?) \|/gm)]
  let subpath: string
  const absent = rows.flatMap(([, from, types]) => {
    subpath = from ?? subpath
    return types.match(/(?<=`)\w+/g).filter((name) => !exported[subpath].includes(name))
  })
  expect(rows.length).toBeGreaterThan(5)
  expect(absent).toEqual([])
})
