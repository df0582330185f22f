import { ensureDependencies } from './install.mjs'
import { ensurePrograms } from './install-programs.mjs'
import { run } from './run.mjs'

ensureDependencies()
await ensurePrograms(['chromium'])
run('vitest', ['run', '--config', 'test/soak/vitest.config.ts', ...process.argv.slice(2)])
