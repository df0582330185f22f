import { rmSync } from 'node:fs'
import { chmod, open as openFile, readdir, readFile, rm, stat, truncate, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import Sqlite from 'better-sqlite3'
import { createOutbox } from 'holdpost/node'
import { expect, test } from 'vitest'
import { folderOf } from '../../src/node/store/files.js'
import { put, scratch, startRig, startScript } from './rig.js'

const failure = (code: string, words: string) => ({ code, message: expect.stringContaining(words) })

test.each([
  [{ baseUrl: undefined }, "as in baseUrl: 'https://"],
  [{ baseUrl: '/api' }, 'Add a whole URL'],
  [{ baseUrl: 'localhost:3000' }, 'baseUrl must be an http or https URL'],
  [{ baseUrl: 'http://ann:secret@127.0.0.1' }, 'baseUrl must not hold credentials'],
  [{ directory: undefined }, "as in directory: './data'"],
  [{ directory: '' }, 'needs a folder'],
  [{ name: undefined }, 'name must be'],
  [{ user: undefined }, 'whose writes'],
  [{ directry: 'data' }, "no option 'directry'"],
])('the options %o are refused before anything is made', async (options, words) => {
  const folder = await scratch()
  const good = { name: 'kiosk', user: null, baseUrl: 'http://127.0.0.1', directory: join(folder, 'data') }
  expect(() => createOutbox({ ...good, ...options })).toThrow(
    expect.objectContaining(failure('invalid_input', words)),
  )
  expect(await readdir(folder)).toEqual([])
})

test('baseUrl and directory may be URL objects', async () => {
  const { server, open, directory } = await startRig()
  const outbox = open({ baseUrl: new URL('/api/', server.url), directory: pathToFileURL(directory) })
  await outbox.settled((await outbox.submit({ ...put(1), url: 'notes/1' })).operationId)
  expect(server.effects).toMatchObject([{ url: '/api/notes/1' }])
  expect(await readdir(directory)).toContain('open')
})

test('every file and folder is its owner’s alone, whatever the umask', async () => {
  const { place, directory } = await startRig()
  const script = await startScript(
    place,
    `await outbox.draft('a').set(1); process.kill(process.pid, 'SIGKILL')`,
    'umask 0',
  )
  await script.ended
  const names = ['', ...(await readdir(directory, { recursive: true }))]
  expect(names.filter((name) => /-wal|-shm|open\//.test(name)).length).toBeGreaterThan(2)
  for (const name of names)
    expect([name, (await stat(join(directory, name))).mode & 0o077]).toEqual([name, 0])
})

test('a directory that cannot be written is named, and the process can end', async () => {
  const { place } = await startRig()
  const parent = await scratch()
  await chmod(parent, 0o555)
  const script = await startScript(
    place,
    `await outbox.draft('a').set(1)
    await outbox.close()
    // Root may write anywhere.
    if (process.getuid() === 0) process.setuid(65534)
    const other = holdpost.createOutbox({ ...options, directory: ${JSON.stringify(join(parent, 'data'))} })
    other.submit(put(1)).catch(({ code, message }) => say({ code, message }))`,
  )
  expect(await script.ended).toBe(0)
  expect(script.said).toMatchObject([
    failure('storage_failed', 'cannot be written: EACCES: permission denied'),
  ])
  expect(script.stderr).toContain(`The outbox 'kiosk' could not open. The database in ${parent}`)
})

test('a file in the directory’s place is left alone, and the outbox works once it has gone', async () => {
  const { open, directory } = await startRig()
  await writeFile(directory, 'mine')
  const outbox = open()
  await expect(outbox.submit(put(1))).rejects.toMatchObject(failure('storage_failed', 'not a directory'))
  await expect.poll(() => outbox.status.problem).toContain('cannot be written')
  expect(await readFile(directory, 'utf8')).toBe('mine')
  await rm(directory)
  expect(await outbox.settled((await outbox.submit(put(1))).operationId)).toMatchObject({
    outcome: 'committed',
  })
  expect(outbox.status.problem).toBeUndefined()
})

test('when files cannot grow, a write is refused as storage_full, and all that was accepted arrives', async () => {
  const { server, place } = await startRig()
  const script = await startScript(
    place,
    `outbox.pause()
    const attempt = (id, size) => outbox.submit(put(id, 'x'.repeat(size))).then(() => id, ({ code, message }) => ({ code, message }))
    say(await Promise.all([attempt(1, 10), attempt(2, 5e6), attempt(3, 10)]))
    let id = 3
    while (typeof (await attempt(++id, 20_000)) === 'number');
    say(id)
    await outbox.close()`,
    'ulimit -f 2000',
  )
  expect([await script.ended, script.stderr]).toEqual([0, ''])
  const [group, refusedId] = script.said
  expect(group).toMatchObject([1, failure('storage_full', 'The disk has no room for'), 3])
  expect(await (await startScript(place, '')).ended).toBe(0)
  const accepted = [...Array(refusedId).keys()].filter((id) => id && id !== 2)
  expect(server.effects.map(({ url }) => url).sort()).toEqual(accepted.map((id) => `/notes/${id}`).sort())
})

test('a write that the disk could hold only once is refused before it fills the disk', async () => {
  const { server, place } = await startRig()
  const script = await startScript(
    place,
    `const [{ default: fs }, { syncBuiltinESMExports }] = [await import('node:fs'), await import('node:module')]
    fs.statfsSync = () => ({ blocks: 1e6, bavail: 3000, bsize: 1000 })
    syncBuiltinESMExports()
    await outbox.submit(put(1, 'x'.repeat(2e6))).catch(({ code, message }) => say({ code, message }))
    await outbox.submit(put(2, 'x'.repeat(5e5)))`,
  )
  expect(await script.ended).toBe(0)
  expect(script.said).toMatchObject([failure('storage_full', 'and 3000000 are free')])
  expect(server.effects).toMatchObject([{ url: '/notes/2' }])
})

test('with less room than SQLite’s log would take, small writes go on', async () => {
  const { server, place } = await startRig()
  const script = await startScript(
    place,
    'for (let id = 0; id < 60; id++) await outbox.settled((await outbox.submit(put(id))).operationId)',
    'ulimit -f 800',
  )
  expect([await script.ended, script.stderr, server.effects.length]).toEqual([0, '', 60])
})

/** A closed outbox that holds these writes. */
async function storedRig(...writes) {
  const rig = await startRig()
  const outbox = rig.open()
  outbox.pause()
  for (const write of writes) await outbox.submit(write)
  await outbox.close()
  return { ...rig, file: join(folderOf(rig.directory, 'holdpost/kiosk'), 'outbox.sqlite') }
}

async function overwrite(file: string, bytes: Uint8Array, at: number) {
  const handle = await openFile(file, 'r+')
  await handle.write(bytes, 0, bytes.length, at).finally(() => handle.close())
}

test.each([
  ['holds other bytes', (file) => writeFile(file, 'text '.repeat(2000)), 'file is not a database'],
  ['is cut short', (file) => truncate(file, 10_000), 'malformed'],
  ['is empty', (file) => truncate(file, 0), 'outbox.sqlite is empty'],
  ['has lost its tables’ pages', (file) => overwrite(file, new Uint8Array(40_000), 8192), 'malformed'],
])(
  'a file that %s is named as damaged, is not touched, and works again from a backup',
  async (_, damage, words) => {
    const { server, open, file } = await storedRig(put(1))
    const backup = await readFile(file)
    await damage(file)
    const damaged = await readFile(file)
    const outbox = open()
    await expect(outbox.submit(put(2))).rejects.toMatchObject(failure('storage_failed', words))
    await expect.poll(() => outbox.status.problem).toContain('is damaged')
    await outbox.close()
    expect((await readFile(file)).equals(damaged)).toBe(true)
    await writeFile(file, backup)
    await open().flush()
    expect(server.effects).toMatchObject([{ url: '/notes/1' }])
  },
)

test('a changed byte in a write is never sent', async () => {
  const { server, open, file } = await storedRig(put(1, { amount: 'one hundred' }))
  await overwrite(file, Buffer.from('six'), (await readFile(file)).indexOf('one hundred'))
  const outbox = open()
  await expect.poll(() => outbox.status.problem).toContain('a record fails its checksum')
  expect(server.effects).toEqual([])
})

test('a changed byte in a large body is a review, and the other lanes go on', async () => {
  const { server, open, file } = await storedRig(put(1, 'large'.repeat(20_000)), put(2))
  await overwrite(file, Buffer.from('small'), (await readFile(file)).indexOf('large'.repeat(100)))
  const outbox = open()
  await expect
    .poll(() => outbox.list())
    .toMatchObject([{ entityId: 'note/1', review: { reason: 'unreadable' } }])
  expect(server.effects).toMatchObject([{ url: '/notes/2' }])
})

test('a file of a later format is outdated, and stays as it is', async () => {
  const { open, file } = await storedRig(put(1))
  new Sqlite(file).exec('PRAGMA user_version = 2').close()
  const before = await readFile(file)
  await expect(open().submit(put(2))).rejects.toMatchObject(
    failure('outdated', 'A newer Holdpost has written'),
  )
  expect((await readFile(file)).equals(before)).toBe(true)
})

test('a directory that is deleted under an open outbox is reported, and later writes are kept', async () => {
  const { server, open, directory } = await startRig()
  server.onWrite = () => new Response(null, { status: 503 })
  const outbox = open({ backoff: { initialMs: 1e6, maxMs: 1e6 } })
  const waiting = outbox.settled((await outbox.submit(put(1))).operationId).catch((error) => error)
  await outbox.flush()
  rmSync(directory, { recursive: true })
  await outbox.submit(put(2))
  expect(await waiting).toMatchObject({ code: 'storage_lost' })
  expect(outbox.status.problem).toContain('are lost')
  expect(await open().list()).toMatchObject([{ entityId: 'note/2' }])
})

test('the browser’s createOutbox points to holdpost/node', async () => {
  const outbox = (await import('holdpost')).createOutbox({ name: 'kiosk', user: null })
  await expect(outbox.submit(put(1))).rejects.toMatchObject(failure('unsupported', 'holdpost/node'))
})

test('a database that comes back from a backup with wider modes is made its owner’s alone again', async () => {
  const { open, file } = await storedRig(put(1))
  await chmod(file, 0o644)
  await open().flush()
  for (const path of [file, `${file}-wal`]) expect((await stat(path)).mode & 0o077).toBe(0)
})
