import { fileURLToPath } from 'node:url'
import { ensureDependencies } from '../../scripts/install.mjs'
import { run } from '../../scripts/run.mjs'

ensureDependencies()
run('tsc')
const { build } = await import('esbuild')

const common = { absWorkingDir: fileURLToPath(new URL('.', import.meta.url)), bundle: true }

await build({
  ...common,
  entryPoints: ['client/index.html', 'client/styles.css', 'client/main.ts', 'client/service-worker.ts'],
  loader: { '.html': 'copy' },
  outdir: 'dist/site',
})
await build({
  ...common,
  entryPoints: ['server/main.ts'],
  platform: 'node',
  format: 'esm',
  packages: 'external',
  outdir: 'dist',
})
await import('./dist/main.js')
