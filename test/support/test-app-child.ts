import { serve } from '@hono/node-server'
import { createTestApp } from './test-app.js'

const { DATABASE = '', DIE_IN_HANDLER_OF } = process.env

const app = createTestApp(DATABASE, ({ text }) => {
  if (text === DIE_IN_HANDLER_OF) process.kill(process.pid, 'SIGKILL')
})
serve({ fetch: app.fetch, hostname: '127.0.0.1', port: 0 }, ({ port }) => process.send?.(port))
process.on('disconnect', () => process.exit())
