import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { aliases, root } from '../support/aliases.js'
import { removeFolder } from '../support/scratch.js'
import { pages, samples } from './samples.js'

test('every sample in the manual type-checks', () => {
  // Inside the checkout, where the samples' imports resolve.
  mkdirSync(join(root, '.cache'), { recursive: true })
  const folder = mkdtempSync(join(root, '.cache', 'samples-'))
  onTestFinished(() => removeFolder(folder))
  for (const { file, code } of samples) writeFileSync(join(folder, file), `${code}\nexport {}\n`)
  const compilerOptions = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    target: 'es2023',
    module: 'preserve',
    jsx: 'react-jsx',
    types: ['node'],
    paths: Object.fromEntries(Object.entries(aliases).map(([name, path]) => [name, [path]])),
  }
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
  const { stdout, status } = spawnSync('npx', ['tsc', '-p', folder], { cwd: root, encoding: 'utf8' })
  expect(samples.length).toBeGreaterThan(10)
  expect({ stdout, status }).toEqual({ stdout: '', status: 0 })
})

test('every link in the manual leads to a file, and to a heading in it', () => {
  const anchorsOf = (path: string) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    )
  const broken = pages.flatMap(({ path, text }) =>
    [...text.replace(/```.*?```/gs, '').matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)]
      .filter(([, file, anchor]) => {
        const target = join(root, file ? join(dirname(path), file) : path)
        return !existsSync(target) || (anchor && !anchorsOf(target).includes(anchor))
      })
      .map(([link]) => `${path}: ${link}`),
  )
  expect(broken).toEqual([])
})

test('the manual names every export', async () => {
  const manual = pages.map(({ text }) => text).join('\n')
  const modules = await Promise.all(
    Object.values(aliases)
      .filter((path) => path.endsWith('.ts'))
      .map((path) => import(path)),
  )
  const names = modules.flatMap((module) => Object.keys(module))
  expect(names).toContain('createOutbox')
  expect(names.filter((name) => !new RegExp(`\\b${name}\\b`).test(manual))).toEqual([])
})
