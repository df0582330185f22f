import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import type { BatchOperation, EnvelopeResult } from '../../src/protocol/endpoint.js'
import { root } from '../support/aliases.js'
import { bundle } from '../support/bundle.js'
import { until } from '../support/until.js'
import { callerOf, entry, key, summary } from './caller.js'
import { openSqlite, postgresForFile } from './databases.js'

const postgres = postgresForFile()
let program: string
beforeAll(async () => {
  const external = ['better-sqlite3', 'pg']
  program = await bundle(new URL('server-child.ts', import.meta.url), {
    platform: 'node',
    format: 'esm',
    external,
  })
})

async function startProcess(env: { DATABASE: string; DIE_IN_HANDLER?: string }) {
  const child = spawn(process.execPath, ['--input-type=module'], {
    cwd: root,
    env: { ...process.env, ...env },
    stdio: ['pipe', 'inherit', 'inherit', 'ipc'],
  })
  child.stdin?.end(program)
  const exited = once(child, 'exit')
  const kill = async () => {
    child.kill('SIGKILL')
    const [, signal] = await exited
    return signal
  }
  onTestFinished(async () => void (await kill()))
  const [port] = await Promise.race([once(child, 'message'), exited.then(() => [])])
  if (!port) throw new Error('The server ended before it listened.')
  const caller = callerOf(`http://127.0.0.1:${port}`, (request) =>
    // Its port may belong to someone else by now.
    child.killed ? Promise.reject(new Error('The server was killed.')) : fetch(request),
  )
  return { ...caller, kill }
}

describe.each([
  ['SQLite', () => openSqlite().then(({ path, effects }) => ({ DATABASE: path, effects }))],
  ['PostgreSQL', () => postgres.open().then(({ url, effects }) => ({ DATABASE: url, effects }))],
])('on %s', (_name, open) => {
  test('the server dies inside the handler, and the retry runs it once', async () => {
    const { DATABASE, effects } = await open()
    const dying = await startProcess({ DATABASE, DIE_IN_HANDLER: 'yes' })
    await expect(dying.put('1', 'a', key('k'))).rejects.toThrow()
    const next = await startProcess({ DATABASE })
    await expect.poll(async () => summary(await next.put('1', 'a', key('k')))).toBe('200 stored')
    expect(await effects()).toEqual(['a'])
  })

  test('one key reaches two server processes, and has one effect', async () => {
    const { DATABASE, effects } = await open()
    const servers = await Promise.all([startProcess({ DATABASE }), startProcess({ DATABASE })])
    const texts = Array.from({ length: 30 }, (_, n) => `text-${n}`)
    for (const text of texts) {
      const final = servers.map((server) =>
        until(() =>
          server.put('1', text, key(text)).then((seen) => summary(seen) !== '409 key-running' && seen),
        ),
      )
      const copies = await Promise.all(final)
      expect(copies.map(summary).sort()).toEqual(['200 replayed', '200 stored'])
      expect(copies[0]?.body).toBe(copies[1]?.body)
    }
    expect(await effects()).toEqual(texts)
  })
})

/** The full run, with 10,000, takes too long for every change. */
const OPERATIONS = Number(process.env.KILL_RUN_OPERATIONS ?? 3000)
const GROUP_SIZE = 20
const SENDERS = 6
const FAULTS = ['kill', 'kill', 'kill', 'restart', 'kill', 'kill', 'kill'] as const

test(`${OPERATIONS} operations, each sent twice, survive killed processes and a database restart`, {
  timeout: 600_000,
}, async () => {
  const { url: DATABASE, effects } = await postgres.open()
  const servers = await Promise.all([startProcess({ DATABASE }), startProcess({ DATABASE })])
  const textOf = (operation: BatchOperation): string => JSON.parse(operation.body ?? '').text
  // One in 50 comes on top and is rejected after writing, which must leave no effect.
  const all = Array.from({ length: OPERATIONS + Math.ceil(OPERATIONS / 50) }, (_, n) =>
    entry(n, n % 51 ? '1' : 'rejected', `text-${n}`),
  )
  const answers = new Map(all.map((operation) => [operation, [] as string[]]))
  let finished = 0
  let interrupted = 0

  async function attempt(
    side: number,
    group: BatchOperation[],
    singly: boolean,
  ): Promise<(EnvelopeResult | null)[]> {
    const server = servers[side] as (typeof servers)[0]
    const lost = () => null
    if (!singly) return server.batch(group).catch(() => [])
    return Promise.all(
      group.map(({ method, url, body, headers }) => server.send(method, url, body, headers).catch(lost)),
    )
  }

  async function deliver(side: number, group: BatchOperation[], singly: boolean): Promise<void> {
    let open = group
    await until(async () => {
      const results = await attempt(side, open, singly)
      open = open.filter((operation, index) => {
        const result = results[index]
        if (!result || result.status >= 500) interrupted++
        if (!result || result.status >= 500 || summary(result) === '409 key-running') return true
        answers.get(operation)?.push(`${result.status} ${result.headers['holdpost-receipt']} ${result.body}`)
        return false
      })
      return open.length === 0
    })
  }

  let next = 0
  async function sender(): Promise<void> {
    while (next < all.length) {
      const group = all.slice(next, next + GROUP_SIZE)
      const turn = (next / GROUP_SIZE) % 16
      next += GROUP_SIZE
      await Promise.all([deliver(0, group, turn === 0), deliver(1, group, turn === 8)])
      finished += group.length
    }
  }

  async function makeFaults(): Promise<void> {
    for (const [index, fault] of FAULTS.entries()) {
      await until(() => finished >= (all.length * (index + 1)) / (FAULTS.length + 2), 300_000)
      const before = interrupted
      if (fault === 'restart') await postgres.restart()
      else {
        expect(await servers[index % 2]?.kill()).toBe('SIGKILL')
        servers[index % 2] = await startProcess({ DATABASE })
      }
      expect(interrupted, `${fault} ${index} met traffic`).toBeGreaterThan(before)
    }
  }

  await Promise.all([makeFaults(), ...Array.from({ length: SENDERS }, sender)])

  const accepted = all.filter(({ url }) => !url.endsWith('rejected')).map(textOf)
  expect(accepted).toHaveLength(OPERATIONS)
  expect((await effects()).sort()).toEqual(accepted.sort())
  const differing = [...answers].filter(
    ([, [first, second, ...more]]) => !first || first !== second || more.length,
  )
  expect(differing).toEqual([])
})
