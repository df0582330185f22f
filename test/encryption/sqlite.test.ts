import { existsSync } from 'node:fs'
import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { changeSecret, encryptWith } from 'holdpost/encryption'
import { expect, test } from 'vitest'
import { folderOf } from '../../src/node/store/files.js'
import { put, startRig } from '../node/rig.js'
import { failure } from './rig.js'
import { KEY, newKey } from './stores.js'

const encryption = encryptWith(() => KEY)

function flip(database, table: string, byteOf: (value: Buffer) => number) {
  const { rowid, value } = database.prepare(`SELECT rowid, value FROM ${table} ORDER BY key`).get()
  value[byteOf(value)] ^= 1
  database.prepare(`UPDATE ${table} SET value = ? WHERE rowid = ?`).run(value, rowid)
}
const inCipherText = (value: Buffer) => value.length - 40

function swapFirstTwo(database) {
  const [a, b] = database.prepare('SELECT rowid, crc, value FROM operations ORDER BY key').all()
  const update = database.prepare('UPDATE operations SET crc = ?, value = ? WHERE rowid = ?')
  update.run(b.crc, b.value, a.rowid)
  update.run(a.crc, a.value, b.rowid)
}

test.each([
  ['a bit of an operation', (file) => flip(file, 'operations', inCipherText), ['unreadable'], [2, 3]],
  ['the first byte of an operation', (file) => flip(file, 'operations', () => 0), ['unreadable'], [2, 3]],
  ['the places of two operations', swapFirstTwo, ['unreadable', 'unreadable'], [3]],
  ['a bit of a lane', (file) => flip(file, 'lanes', inCipherText), ['outcome_unknown'], [2, 3]],
  ['the first byte of the totals', (file) => flip(file, 'meta', () => 0), [], [1, 2, 3]],
])('altering %s in the file stops no other lane', async (_, alter, reasons, sent) => {
  const { server, directory, open } = await startRig()
  const first = open({ encryption })
  first.pause()
  for (const id of [1, 2, 3]) await first.submit(put(id))
  await first.close()
  const file = new Sqlite(join(folderOf(directory, 'holdpost-encrypted/kiosk'), 'outbox.sqlite'))
  alter(file)
  file.close()
  const outbox = open({ encryption })
  await expect.poll(() => outbox.status).toMatchObject({ ready: true, pending: 0, sending: 0 })
  expect((await outbox.list()).map(({ review }) => review.reason)).toEqual(reasons)
  expect(server.effects.map(({ body }) => JSON.parse(body).id).sort()).toEqual(sent)
})

test('outboxes that race for a directory share one key, and hear of each other’s receipts', async () => {
  const { open } = await startRig()
  const outboxes = [open({ encryption }), open({ encryption })]
  const submitted = await Promise.all(outboxes.map((outbox, id) => outbox.submit(put(id))))
  const receipts = await Promise.all(
    submitted.map(({ operationId }, at) => outboxes[1 - at].settled(operationId)),
  )
  expect(receipts.map(({ outcome }) => outcome)).toEqual(['committed', 'committed'])
})

test('the plain folder goes once it holds no work, and the encrypted one by destroy() with no secret', async () => {
  const { directory, open } = await startRig()
  const [plainFolder, folder] = ['holdpost/kiosk', 'holdpost-encrypted/kiosk'].map((name) =>
    folderOf(directory, name),
  )
  const plain = open()
  await plain.settled((await plain.submit(put(1))).operationId)
  await plain.close()
  const outbox = open({ encryption })
  await changeSecret(outbox, newKey())
  await expect.poll(() => [plainFolder, folder].map(existsSync)).toEqual([false, true])
  await outbox.close()
  const lockedOut = open({ encryption })
  await expect(lockedOut.list()).rejects.toMatchObject(failure('wrong_secret'))
  await lockedOut.destroy()
  expect(existsSync(folder)).toBe(false)
})
