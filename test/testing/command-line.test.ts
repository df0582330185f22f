import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { beforeAll, expect, onTestFinished, test } from 'vitest'
import { bundle } from '../support/bundle.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { startScriptedServer } from '../support/scripted-server.js'
import { until } from '../support/until.js'

let program: string

beforeAll(async () => {
  const folder = await makeScratchFolder('cli')
  program = join(folder, 'holdpost.mjs')
  const entry = new URL('../../src/cli/main.ts', import.meta.url)
  await writeFile(program, await bundle(entry, { platform: 'node', format: 'esm' }))
  return () => removeFolder(folder)
})

function holdpost(...args: string[]) {
  const child = spawn(process.execPath, [program, ...args])
  onTestFinished(() => void child.kill())
  const run = { input: child.stdin, output: '', exitCode: once(child, 'close').then(([code]) => code) }
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (text) => {
      run.output += text
    })
  }
  return run
}

async function chaos(...args: string[]) {
  const server = await startScriptedServer()
  onTestFinished(server.close)
  const run = holdpost('chaos', server.url, ...args)
  const [, url] = await until(() => run.output.match(/(\S+) stands in front/))
  const put = () => fetch(`${url}/a`, { method: 'PUT', body: '1' }).then((response) => response.status)
  return { server, run, put }
}

test('chaos obeys commands while it runs, and survives a wrong one', async () => {
  const { server, run, put } = await chaos('--start', 'offline')
  await expect(put()).rejects.toThrow()
  run.input.write('nonsense\nfail 504, times 1\n')
  await until(() => run.output.includes('Now: fail 504') && run.output.includes('"nonsense" is no command'))
  expect([await put(), await put()]).toEqual([504, 201])
  run.input.write('repeat\n')
  await until(() => run.output.includes('Now: repeat'))
  await put()
  expect(server.effects).toHaveLength(3)
  run.input.write('quit\n')
  expect(await run.exitCode).toBe(0)
  expect(run.output).toContain('PUT /a 504 failed')
})

test('chaos keeps running when its input ends', async () => {
  const { run, put } = await chaos()
  run.input.end('fail\n')
  await until(() => run.output.includes('Now: fail'))
  expect([await put(), await put()]).toEqual([503, 503])
})

test.each([
  [[], 0, 'Usage: holdpost <command>'],
  [['chaos', '--help'], 0, '--only'],
  [['chaos'], 2, 'Name one target'],
  [['chaos', 'nonsense'], 2, 'must be an origin'],
  [['nonsense'], 2, '"nonsense" is no command'],
])('holdpost %j ends with %i', async (args, code, text) => {
  const run = holdpost(...args)
  expect(await run.exitCode).toBe(code)
  expect(run.output).toContain(text)
})
