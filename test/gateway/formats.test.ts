import { copyFile, readFile } from 'node:fs/promises'
import { join } from 'node:path'
import Database from 'better-sqlite3'
import { expect, test } from 'vitest'
import { postgresForFile } from '../server/databases.js'
import { isFullSuite } from '../support/suite.js'
import { gist, rig, scratchFolder, type Write } from './rig.js'

// A killed gateway of the release that brought each format left these. Add new ones; never remake them.
const fixture = (name: string) => new URL(`../fixtures/${name}`, import.meta.url)
const postgres = isFullSuite ? postgresForFile() : undefined

async function copySqlite(name: string): Promise<string> {
  const file = join(await scratchFolder(), name)
  await copyFile(fixture(name), file)
  return file
}

async function loadPostgres(name: string): Promise<string> {
  const url = await postgres.createDatabase()
  await postgres.poolOn(url).query(await readFile(fixture(name), 'utf8'))
  return url
}

test.each([
  ['gateway-sqlite-v1.db', 'ed20ec3da9fb86bf', copySqlite],
  ...(postgres ? [['gateway-postgres-v1.sql', '2455dbcd85fa1035', loadPostgres]] : []),
])('the id, results, begun try and floor in %s still hold', async (name, storeId, load) => {
  const { app, gateway } = await rig({ database: await load(name), flags: ['--retention', '36500'] })
  const headers = { host: 'a.test' }
  const write = (given: Write) => gateway.write({ headers, ...given })
  const manifest = JSON.parse((await gateway.send('GET', '/api/holdpost', headers)).body)
  expect(manifest.gateway.store).toBe(`${storeId}.52dcf5ee`)
  expect(await write({ key: 'committed', url: '/api/jobs/?q=1', body: '"Grüße"' })).toMatchObject({
    status: 201,
    headers: { etag: '"1"', 'holdpost-result': 'replayed' },
    body: '{"id":7,"text":"Grüße"}',
  })
  expect(gist(await write({ key: 'committed' }))).toBe('422 key-reused')
  const cancelled = await Promise.all([1, 2, 3].map((number) => write({ key: 'cancelled', try: number })))
  expect(cancelled.map(gist)).toEqual(['500 replayed', '429 replayed', '410 replayed cancelled'])
  expect((await write({ key: 'streamed' })).body).toBe('one two')
  await expect.poll(async () => gist(await write({ key: 'begun' }))).toBe('500 replayed no-answer')
  const old = (number: number) =>
    write({ key: 'old', headers: { ...headers, 'holdpost-send': `tablet/${number}` } })
  expect(gist(await old(7))).toBe('410 outcome-unknown')
  expect(app.writes).toEqual([])
  expect(gist(await old(8))).toBe('201 first')
})

test('tables of a later release are refused', async () => {
  const database = await copySqlite('gateway-sqlite-v1.db')
  new Database(database).exec('UPDATE holdpost_gateway_store SET version = 99').close()
  await expect(rig({ database })).rejects.toThrow('at version 99')
})
