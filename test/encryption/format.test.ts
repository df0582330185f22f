import { readFileSync, writeFileSync } from 'node:fs'
import { readEntity } from 'holdpost'
import { listProposals, propose } from 'holdpost/agent'
import { encryptWith } from 'holdpost/encryption'
import { expect, test } from 'vitest'
import { SCHEMA } from '../../src/outbox/store/schema.js'
import { openMemoryStore } from '../../src/testing/memory/store.js'
import { json, status } from '../outbox/ports-rig.js'
import { DATABASE, encryptedRig } from './rig.js'
import { KEY } from './stores.js'

const FIXTURE = new URL('../fixtures/client-encrypted-1.json', import.meta.url)
const SECRETS = { passphrase: 'Mật khẩu 密码', key: KEY }

const READ = { entityId: 'patient/1', url: '/patients/1?fields=all' }
const PROPOSAL = { entityId: 'patient/3', method: 'PUT', url: '/patients/3', body: { ward: 3 } }
const shared = { seen: new Date(5) }
const DRAFT = {
  ...{ text: 'é 😀 \ud800', none: undefined, big: 5n, odd: [Number.NaN, -0], shared, pattern: /a/g },
  ...{ map: new Map([[1, new Set(['a'])]]), bytes: new Int16Array([-1, 2]), error: new TypeError('No') },
}

async function rowsOfNewDatabase(secret: string | Uint8Array) {
  const rig = encryptedRig({ encryption: encryptWith(() => secret) })
  rig.answer = ({ method, url }) =>
    url.includes('failing') && method === 'PUT'
      ? status(503, { 'retry-after': '60' })
      : json({ id: 1, text: 'read' })
  const { outbox, send } = rig.open()
  await readEntity(outbox, READ)
  await outbox.settled(await send('POST', '/patients', { name: 'Ann' }, { creates: outbox.newId() }))
  for (const entityId of ['a', 'b']) await send('PUT', '/failing', entityId, { entityId })
  await rig.elapse(100)
  await send('PUT', '/failing', new Uint8Array(33_000).fill(9), { entityId: 'c' })
  await outbox.draft('patient/2').set({ ...DRAFT, scan: new File(['scan'], 'a.png', { type: 'image/png' }) })
  await propose(outbox, PROPOSAL, { key: 'tool call 1' })
  await rig.elapse(100)
  await outbox.close()
  return Object.fromEntries(Object.keys(SCHEMA).map((table) => [table, rig.rows(table)]))
}

// A released fixture is never written again: a new format gets a new file.
if (process.env.HOLDPOST_WRITE_FIXTURE) {
  test('writes the fixture', async () => {
    const databases = {
      passphrase: await rowsOfNewDatabase(SECRETS.passphrase),
      key: await rowsOfNewDatabase(KEY),
    }
    const inBase64 = (_, value) =>
      value instanceof ArrayBuffer ? { base64: Buffer.from(value).toString('base64') } : value
    writeFileSync(FIXTURE, `${JSON.stringify(databases, inBase64, 2)}\n`, { flag: 'wx' })
  })
}

async function rigWith(kind: keyof typeof SECRETS) {
  const revive = (_, value) =>
    value?.base64 ? new Uint8Array(Buffer.from(value.base64, 'base64')).buffer : value
  const tables = JSON.parse(readFileSync(FIXTURE, 'utf8'), revive)[kind]
  const rig = encryptedRig({ encryption: encryptWith(() => SECRETS[kind]) })
  await openMemoryStore(rig.databaseOf(DATABASE), () => {}).transact('readwrite', async (tx) => {
    for (const [table, rows] of Object.entries(tables)) for (const row of rows) tx.put(table, row)
  })
  return rig
}

test.each(Object.keys(SECRETS))('what format 1 stored under a %s opens whole', async (kind) => {
  const rig = await rigWith(kind)
  expect(Object.keys(SCHEMA).filter((table) => !rig.rows(table).length)).toEqual([])
  expect(rig.rows('lanes').some(({ state }) => /^[0-9a-f]{64}$/.test(state))).toBe(true)
  const { outbox } = rig.open()
  expect(await readEntity(outbox, { ...READ, deviceOnly: true })).toMatchObject({ value: { text: 'read' } })
  expect(await outbox.receipts()).toMatchObject([{ url: 'http://localhost/patients', createdId: 1 }])
  const { scan, ...draft } = (await outbox.draft('patient/2').get()).value
  expect(draft).toEqual(DRAFT)
  expect([scan.name, scan.type, await scan.text()]).toEqual(['a.png', 'image/png', 'scan'])
  const [{ proposalId, value }] = await listProposals(outbox)
  expect(value).toEqual(PROPOSAL.body)
  expect(await propose(outbox, PROPOSAL, { key: 'tool call 1' })).toEqual({ proposalId })

  await rig.elapse(600_000)
  const bodies = rig
    .writes()
    .map(({ body }) => (typeof body === 'string' ? body : [...new Set(new Uint8Array(body))]))
  expect(bodies.sort()).toEqual([[9], 'a', 'b'])
  expect(outbox.status).toMatchObject({ pending: 0, needsReview: 0, problem: undefined })
})

test('a payload too large for the fixture is cut as format 1 cuts it', async () => {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const operationId = await rig.open().send('POST', '/files', new Uint8Array(2 ** 21 + 1))
  const [, ...pieces] = rig.rows('payloads').slice(0, -1)
  const sizes = [2 ** 19, 2 ** 19, 2 ** 19, 2 ** 19, 1]
  expect(pieces.map((row) => [row.operationId, row.sealed.byteLength])).toEqual(
    sizes.map((size, at) => [[operationId, at + 1], size + 40]),
  )
  expect(rig.rows('payloads').at(-1)).toEqual({ operationId, sizes: [expect.any(Number), 2 ** 21 + 1] })
})
