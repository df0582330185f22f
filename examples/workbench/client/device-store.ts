import { openDB } from 'idb'

/** What the app keeps on this device beside the outbox: its last reads, and the fault controls. */
const database = openDB('workbench-device', 1, { upgrade: (created) => created.createObjectStore('values') })

export async function recall<Value>(key: string[]): Promise<Value | undefined> {
  return (await database).get('values', key)
}

export async function remember(key: string[], value: unknown): Promise<void> {
  await (await database).put('values', value, key)
}
