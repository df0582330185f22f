import { rmSync } from 'node:fs'
import { readdir, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { until } from '../support/until.js'
import { put, startRig, startScript } from './rig.js'

const writesTo = (server) => server.requests.filter(({ method }) => method === 'PUT')

async function isInFiles(directory: string, text: string) {
  const entries = await readdir(directory, { recursive: true, withFileTypes: true })
  const files = entries
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name))
  return (await Promise.all(files.map((file) => readFile(file)))).some((bytes) => bytes.includes(text))
}

test('processes that begin together in a new directory send each write once, in its order', async () => {
  const { server, place } = await startRig()
  const names = ['a', 'b', 'c']
  const scripts = await Promise.all(
    names.map((name) =>
      startScript(
        place,
        `for (let at = 0; at < 20; at++) await outbox.submit(put(1, { name: '${name}', at }))`,
      ),
    ),
  )
  for (const script of scripts) expect([await script.ended, script.stderr]).toEqual([0, ''])
  const bodies = writesTo(server).map(({ body }) => JSON.parse(body))
  for (const name of names)
    expect(bodies.filter((body) => body.name === name).map(({ at }) => at)).toEqual([...Array(20).keys()])
})

test('when the sender is killed, another takes over though the lease has not run out', async () => {
  const { server, place, open, directory } = await startRig()
  server.onWrite = () => 'hang'

  const sender = await startScript(place, 'await outbox.submit(put(1))')
  await until(() => writesTo(server).length)
  // The other's clock stands still and its long timers never fire, so only the death can end the lease.
  const frozenAt = Date.now()
  const other = await startScript(
    place,
    `Date.now = () => ${frozenAt}
    const later = setTimeout
    globalThis.setTimeout = (callback, ms, ...rest) => later(callback, ms > 1000 ? 1e9 : ms, ...rest)
    say(await outbox.list().then(({ length }) => length))`,
  )
  await until(() => other.said.length)
  expect(writesTo(server)).toHaveLength(1)
  server.onWrite = () => undefined
  await sender.kill()
  expect(await other.ended).toBe(0)
  expect(server.effects).toHaveLength(1)
  expect(await readdir(join(directory, 'open'))).toEqual([])
  expect(await open().receipts()).toMatchObject([{ outcome: 'committed' }])
})

test('a pause holds every process, and ends when its own is killed', async () => {
  const { server, place, open } = await startRig()
  const pauser = await startScript(place, 'outbox.pause(); stay()')
  const outbox = open()
  await until(() => outbox.status.paused)
  const { operationId } = await outbox.submit(put(1))
  await outbox.flush()
  expect(writesTo(server)).toEqual([])
  await pauser.kill()
  expect(await outbox.settled(operationId)).toMatchObject({ outcome: 'committed' })
})

test('an idle process sends what another stored just before its death, unannounced', async () => {
  const { server, place, open } = await startRig()
  const outbox = open()
  await outbox.flush()
  const script = await startScript(
    place,
    `await new Promise((resolve) => process.stdin.once('data', resolve))
    const { Socket } = await import('node:net')
    Socket.prototype.write = () => true
    await outbox.submit(put(1))
    process.kill(process.pid, 'SIGKILL')`,
  )
  await until(async () => (await readdir(join(place.directory, 'open'))).length === 2)
  script.child.stdin.write('go')
  expect(await script.ended).toBe('SIGKILL')
  await until(() => server.effects.length)
})

test('a stopped process is not taken for dead, holds no other from ending, and catches up', async () => {
  const { place, open } = await startRig()
  const stopped = await startScript(
    place,
    `stay(); outbox.pause()
    await outbox.list(); await outbox.flush()
    outbox.subscribe(async () => say((await outbox.drafts()).length))
    // From a task of its own, so that it holds no transaction.
    process.stdin.on('data', () => (say('stopping'), process.kill(process.pid, 'SIGSTOP')))
    say('ready')`,
  )
  const outbox = open()
  await until(() => stopped.said.length && outbox.status.paused)
  stopped.child.stdin.write('stop')
  await until(() => stopped.said.includes('stopping'))
  // Each message names its draft, so together they are more than a socket takes.
  const busy = await startScript(
    place,
    `for (let round = 0; round < 5; round++)
      await Promise.all(Array.from({ length: 200 }, (_, at) => outbox.draft(round + '/' + at + 'x'.repeat(1000)).set(1)))`,
  )
  expect([await busy.ended, busy.stderr]).toEqual([0, ''])
  await outbox.flush()
  expect(outbox.status.paused).toBe(true)
  stopped.child.kill('SIGCONT')
  await until(() => stopped.said.at(-1) === 1000)
})

test('an outbox whose socket was deleted shows itself again before it sends', async () => {
  const { server, open, directory } = await startRig()
  const outbox = open()
  await outbox.flush()
  rmSync(join(directory, 'open'), { recursive: true })
  server.onWrite = () => 'hang'
  await outbox.submit(put(1))
  await until(() => writesTo(server).length)
  expect(await readdir(join(directory, 'open'))).toHaveLength(1)
})

test('destroy closes the outbox in another process, and leaves nothing of it in any file', async () => {
  const { place, open, directory } = await startRig()
  const script = await startScript(
    place,
    `const timer = stay()
    await outbox.draft('note/1').set('typed')
    outbox.subscribe(({ status }) => status.problem && (say(status.problem), clearInterval(timer)))
    say('ready')`,
  )
  await until(() => script.said.length)
  expect(await isInFiles(directory, 'typed')).toBe(true)
  await open().destroy()
  expect([await script.ended, script.said[1]]).toEqual([0, expect.stringContaining('was destroyed')])
  expect(await isInFiles(directory, 'typed')).toBe(false)
  expect(await open().drafts()).toEqual([])
})

test('users of one name keep apart, also where their ids differ only in case or look like paths', async () => {
  const { open, directory } = await startRig()
  const users = ['Ann', 'ann', '../../ann', 'ả'.repeat(300)]
  for (const user of users) {
    const outbox = open({ name: '../kiosk', user, currentUser: () => user })
    expect(await outbox.drafts()).toEqual([])
    await outbox.draft('note/1').set(user)
  }
  expect(await readdir(join(directory, '..'))).toEqual(['data'])
  expect((await readdir(directory)).join()).not.toMatch(/ann/i)
})
