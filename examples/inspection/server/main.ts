import type { AddressInfo } from 'node:net'
import { fileURLToPath } from 'node:url'
import pg from 'pg'
import { createApp } from './app.js'

const { DATABASE_URL, PORT = '3001' } = process.env
if (!DATABASE_URL) {
  console.error('Set DATABASE_URL to a PostgreSQL connection string.')
  process.exit(1)
}

const pool = new pg.Pool({ connectionString: DATABASE_URL })
pool.on('error', (error) => console.error(`An idle database connection failed: ${error.message}`))

const app = await createApp(pool, fileURLToPath(new URL('site', import.meta.url)))
const server = app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error
  console.log(`Inspections: http://127.0.0.1:${(server.address() as AddressInfo).port}`)
})
