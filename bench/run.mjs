import { installProject } from './install.mjs'

installProject()
// Only now, because it imports what was just installed.
await import('./main.mjs')
