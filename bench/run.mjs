import { ensureDependencies } from '../scripts/install.mjs'

ensureDependencies()
// Only now, because it imports what was just installed.
await import('./main.mjs')
