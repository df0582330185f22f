import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import Sqlite from 'better-sqlite3'
import { requireProgram } from '../../scripts/programs.mjs'
import { root } from '../../scripts/run.mjs'
import { JOB_WRITES, logArrivals, readArrivals, readJobWrites } from '../backend/documents.mjs'
import { buildCommand } from './build.mjs'
import { removeFolder } from './folders.mjs'

export const GATEWAY_HEAP_MB = 256
const BATCHED = [
  'PUT /api/documents/:id',
  'POST /api/jobs',
  'PATCH /api/jobs/:job',
  'POST /api/jobs/:job/lines',
]
const ROUTES = [
  ...BATCHED.flatMap((route) => ['--batch', route]),
  ...['POST /api/uploads', 'POST /api/jobs/:job/photos'].flatMap((route) => ['--route', route]),
]
const TELL_MEMORY = `data:text/javascript,process.on('message', () => process.send(process.resourceUsage().maxRSS))`

async function freePort() {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = server.address()
  await once(server.close(), 'close')
  return port
}

/** Gives what `promise` gives, unless the process ends first. */
const whileRunning = (child, promise) =>
  Promise.race([
    promise,
    child.exited.then(() => Promise.reject(new Error(`${child.spawnargs.join(' ')} ended.`))),
  ])

/** Runs `measure` with a new Django, and a new gateway in front of it. Each has an `origin`. */
export async function withDjango(scriptFolder, measure) {
  const folder = mkdtempSync(join(scriptFolder, 'django-'))
  const children = []
  function start(command, args, stdio) {
    const child = spawn(command, args, { cwd: folder, stdio })
    children.push(Object.assign(child, { exited: once(child, 'exit') }))
    return child
  }

  let connection
  try {
    const app = join(root, 'bench', 'backend', 'django_app.py')
    const python = start(requireProgram('django'), ['-B', app, scriptFolder], ['ignore', 'pipe', 'inherit'])
    const upstream = `http://127.0.0.1:${Number(await whileRunning(python, once(python.stdout, 'data')))}`
    connection = new Sqlite(join(folder, 'django.db'))
    const database = {
      read(sql) {
        const statement = connection.prepare(sql)
        return statement.reader ? statement.all() : statement.run()
      },
    }
    await logArrivals(database)
    database.read(JOB_WRITES)

    const port = await freePort()
    const origin = `http://127.0.0.1:${port}`
    const flags = ['--upstream', upstream, '--port', port, '--user-url', '/api/me', ...ROUTES]
    const nodeFlags = [`--max-old-space-size=${GATEWAY_HEAP_MB}`, '--import', TELL_MEMORY]
    const args = [...nodeFlags, await buildCommand(folder), 'gateway', ...flags]
    const node = start(process.execPath, args, ['ignore', 'ignore', 'inherit', 'ipc'])
    const readManifest = () =>
      fetch(`${origin}/api/holdpost?probe=1`).then(
        (response) => response.json(),
        () => sleep(50),
      )
    let manifest
    while (!manifest?.gateway) manifest = await whileRunning(node, readManifest())

    async function peakBytes() {
      node.send('memory')
      const [kibibytes] = await whileRunning(node, once(node, 'message'))
      return kibibytes * 1024
    }
    return await measure({
      django: {
        origin: upstream,
        arrivals: () => readArrivals(database),
        jobWrites: () => readJobWrites(database),
      },
      gateway: { origin, store: manifest.gateway.store, peakBytes },
    })
  } finally {
    connection?.close()
    // On SIGTERM, Gunicorn would wait for the browser's connections.
    for (const child of children) child.kill(child.spawnfile === process.execPath ? 'SIGKILL' : 'SIGINT')
    await Promise.all(children.map(({ exited }) => exited))
    removeFolder(folder)
  }
}
