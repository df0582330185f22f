import { createOutbox } from 'holdpost'
import { encryptWith } from 'holdpost/encryption'
import { uploads } from 'holdpost/uploads'
import { resultOf } from '../../src/browser/tables.js'
import { plant } from './planting.js'

function openOutbox(passphrase?: string, options = {}) {
  const encryption = passphrase ? encryptWith(() => passphrase) : undefined
  const user = { user: 'ann', currentUser: () => 'ann' }
  globalThis.outbox = createOutbox({
    name: 'clinic',
    ...user,
    capabilities: [uploads],
    encryption,
    ...options,
  })
}

async function textOf(value: unknown): Promise<string> {
  if (value instanceof Blob) return `${(value as File).name} ${await textOf(await value.arrayBuffer())}`
  if (value instanceof ArrayBuffer)
    return (
      new TextDecoder('latin1')
        .decode(value)
        .match(/[\w ]{14,}/g)
        ?.join() ?? ''
    )
  if (typeof value !== 'object' || !value) return `${value}`
  return (await Promise.all(Object.entries(value).flat().map(textOf))).join(' ')
}

/** All that the origin has stored, as the browser gives it back, and so without its compression. */
async function storedText(): Promise<string> {
  const found: unknown[] = [{ ...localStorage }]
  for (const { name } of await indexedDB.databases()) {
    const database = await resultOf(indexedDB.open(name))
    for (const table of database.objectStoreNames)
      found.push(name, await resultOf(database.transaction(table).objectStore(table).getAll()))
    database.close()
  }
  return textOf(found)
}

const databaseNames = async () => (await indexedDB.databases()).map(({ name }) => name).sort()

Object.assign(globalThis, { openOutbox, plant, storedText, databaseNames })
