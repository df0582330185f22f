import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { build } from 'esbuild'
import { root } from '../../scripts/run.mjs'

const benchFolder = join(root, 'bench')
const { exports: subpaths } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'))

/** Holdpost comes from its source, so that a change is measured without a build. */
const alias = Object.fromEntries(
  Object.entries(subpaths)
    .filter(([, target]) => target.default)
    .map(([subpath, target]) => [
      `holdpost${subpath.slice(1)}`,
      target.default.replace(/^\.\/dist\/(.*)\.js$/, './src/$1.ts'),
    ]),
)

const COMMON = {
  absWorkingDir: root,
  bundle: true,
  format: 'esm',
  target: 'es2022',
  alias,
  logLevel: 'error',
}
const BROWSER = { ...COMMON, define: { 'process.env.NODE_ENV': '"production"', global: 'globalThis' } }
const moduleOf = (contents) => ({ contents, resolveDir: benchFolder })

export function buildBackend(folder) {
  return build({
    ...COMMON,
    entryPoints: ['bench/backend/main.mjs'],
    platform: 'node',
    packages: 'external',
    outfile: join(folder, 'backend.mjs'),
  })
}

/** Gives the path of the `holdpost` command. */
export async function buildCommand(folder) {
  const outfile = join(folder, 'holdpost.mjs')
  await build({
    ...COMMON,
    entryPoints: ['src/cli/main.ts'],
    platform: 'node',
    packages: 'external',
    outfile,
  })
  return outfile
}

export async function buildPage(folder, { script, worker }) {
  const stdin = moduleOf(`
    import { createActions } from './page/actions.mjs'
    import { open } from './page/contenders/${script}.mjs'
    globalThis.actions = createActions(open)`)
  await build({ ...BROWSER, stdin, outfile: join(folder, `${script}.js`) })
  if (!worker) return
  const entryPoints = [`bench/page/contenders/${worker}.mjs`]
  await build({ ...BROWSER, entryPoints, format: 'iife', outfile: join(folder, `${worker}.js`) })
}

/** The minified bundle of `{ package: 'names' }`. */
export async function minify(imports) {
  const lines = Object.entries(imports).map(([path, names]) => `export { ${names} } from '${path}'`)
  const { outputFiles } = await build({
    ...BROWSER,
    stdin: moduleOf(lines.join('\n')),
    minify: true,
    write: false,
  })
  return outputFiles[0].contents
}
