import { createServer, type IncomingMessage } from 'node:http'
import { createProxyServer } from 'httpxy'
import { expect, onTestFinished, test, vi } from 'vitest'
import { check } from '../../src/cli/check.js'
import { listen } from '../support/serve.js'
import { gatewayFor, redirect, rig } from './rig.js'

async function run(url: string, cookie = 'session=ann') {
  const lines: string[] = []
  const spies = (['log', 'error'] as const).map((name) =>
    vi.spyOn(console, name).mockImplementation((line) => lines.push(line)),
  )
  const code = await check([
    url,
    '-X',
    'POST',
    '-d',
    '{"text":"a"}',
    '-H',
    `Cookie: ${cookie}`,
    '-e',
    '/api/holdpost',
  ])
  for (const spy of spies) spy.mockRestore()
  return { code, output: lines.join('\n'), holds: lines.filter((line) => line.startsWith('holds')).length }
}

async function frontProxy(choose: (request: IncomingMessage) => string): Promise<string> {
  const proxy = createProxyServer()
  const { url, close } = await listen(
    createServer((request, response) => proxy.web(request, response, { target: choose(request) })),
  )
  onTestFinished(close)
  return url
}

test('everything holds on a gateway', async () => {
  const { gateway } = await rig()
  expect(await run(`${gateway.url}/api/jobs/`)).toMatchObject({ code: 0, holds: 13 })
  expect(await run(`${gateway.url}/api/photos/`)).toMatchObject({ code: 0, holds: 12 })
})

test('it fails where a front proxy passes the gateway by', async () => {
  const { app, gateway } = await rig()
  const front = await frontProxy(({ url }) => (url?.startsWith('/api/holdpost') ? gateway.url : app.url))
  expect(await run(`${front}/api/jobs/`)).toMatchObject({
    code: 1,
    holds: 3,
    output: expect.stringContaining('passes the gateway by'),
  })
})

test('it fails where two gateways have a file each', async () => {
  const { app, gateway } = await rig()
  const other = await gatewayFor(app.url)
  let requests = 0
  const front = await frontProxy(() => (++requests > 2 && requests % 2 ? other.url : gateway.url))
  expect(await run(`${front}/api/jobs/`)).toMatchObject({
    code: 1,
    output: expect.stringContaining('one --database'),
  })
})

test('it says why it cannot start', async () => {
  const { app, gateway } = await rig()
  const stopped = (words: string) => ({ code: 2, output: expect.stringContaining(words) })
  expect(await run(`${gateway.url}/api/jobs`)).toMatchObject(
    stopped('does not list POST /api/jobs. It lists'),
  )
  expect(await run(`${gateway.url}/api/jobs/`, 'a=b')).toMatchObject(stopped('signed-out'))
  app.next.push(redirect(302, '/login'))
  expect(await run(`${gateway.url}/api/jobs/`)).toMatchObject(stopped('answered 302'))
})
