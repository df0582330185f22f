import { ensureDependencies } from './install.mjs'
import { run } from './run.mjs'

const vite = ['build', '--config', 'examples/workbench/vite.config.ts', '--logLevel', 'warn']

ensureDependencies()
console.log('Building Holdpost and the workbench.')
run('tsc')
run('vite', vite)
run('vite', [...vite, '--ssr'])
// In this process, so that a signal to it reaches the server.
await import('../examples/workbench/dist/server/main.js')
