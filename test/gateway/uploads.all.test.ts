import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { readdirSync, readFileSync, readlinkSync, rmSync, statSync } from 'node:fs'
import { createServer } from 'node:http'
import { type AddressInfo, createServer as createSocketServer } from 'node:net'
import { Readable } from 'node:stream'
import { expect, onTestFinished, test } from 'vitest'
import { listen } from '../support/serve.js'
import { until } from '../support/until.js'
import { installProgram } from './program.js'
import { gist, hear, startApp } from './rig.js'

const MIB = 1024 * 1024

function spoolFilesOf(pid: number | undefined): string[] {
  const isSpool = (path: string) => {
    try {
      return /holdpost-spool-.*deleted/.test(readlinkSync(path))
    } catch {
      return false
    }
  }
  return readdirSync(`/proc/${pid}/fd`)
    .map((name) => `/proc/${pid}/fd/${name}`)
    .filter(isSpool)
}

test('twenty uploads of 100 MiB at once pass under a 256 MB heap, from files that only their owner can read', async () => {
  const app = await listen(
    createServer(async (request, response) => {
      const hash = createHash('sha1')
      for await (const chunk of request) hash.update(chunk)
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ id: hash.digest('hex') }))
    }),
  )
  onTestFinished(app.close)
  const gateway = await (await installProgram()).start(
    app.url,
    ['--timeout', '300'],
    ['--max-old-space-size=256'],
  )
  const { pid } = gateway.child
  const filler = Buffer.alloc(MIB - 16, 'photo')
  const uploads = Array.from({ length: 20 }, async (_, number) => {
    const hash = createHash('sha1')
    function* pieces() {
      for (let index = 0; index < 100; index++) {
        for (const piece of [Buffer.from(`${number}/${index}`.padEnd(16)), filler]) {
          hash.update(piece)
          yield piece
        }
      }
    }
    const headers = { ...gateway.named({ key: `k${number}` }), 'content-length': String(100 * MIB) }
    const request = Readable.from(pieces()).pipe(gateway.begin('POST', '/api/photos/', headers))
    const heard = await hear((await once(request, 'response'))[0])
    expect([gist(heard), JSON.parse(heard.body).id]).toEqual(['200 first', hash.digest('hex')])
  })
  const file = await until(() => spoolFilesOf(pid)[0])
  expect(statSync(file)).toMatchObject({ mode: 0o100600, nlink: 0 })
  await Promise.all(uploads)
  // Buffers lie outside the heap, so its limit alone would not notice bodies that are kept in memory.
  const peakKb = Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1])
  expect(peakKb).toBeLessThan(512 * 1024)
  await until(() => spoolFilesOf(pid).length === 0)
}, 300_000)

test('an app that refuses an upload without reading it is heard', async () => {
  const app = createSocketServer((socket) =>
    socket
      .on('error', () => {})
      .once('data', (head) => {
        const status = String(head).startsWith('GET') ? '200 OK' : '403 Forbidden'
        socket
          .pause()
          .write(`HTTP/1.1 ${status}\r\nContent-Length: 8\r\n\r\n{"id":1}`, () => socket.destroy())
      }),
  )
  await once(app.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void app.close())
  const gateway = await (await installProgram()).start(
    `http://127.0.0.1:${(app.address() as AddressInfo).port}`,
  )
  const body = Buffer.alloc(3 * MIB)
  for (let number = 0; number < 40; number++) {
    expect(gist(await gateway.write({ key: `k${number}`, url: '/api/photos/', body }))).toBe('403 first')
  }
  await until(() => spoolFilesOf(gateway.child.pid).length === 0)
})

test('an upload that cannot be spooled waits, and is not forwarded', async () => {
  const [app, program] = [await startApp(), await installProgram()]
  const gateway = await program.start(app.url)
  rmSync(program.spool, { recursive: true })
  const headers = { connection: 'keep-alive' }
  expect(gist(await gateway.write({ body: Buffer.alloc(MIB), headers }))).toBe('503 busy')
  await until(() => gateway.output.includes('holdpost-spool-'))
  expect(app.writes).toEqual([])
})
