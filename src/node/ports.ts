import { randomUUID } from 'node:crypto'
import { existsSync } from 'node:fs'
import type { Clock, Ports } from '../outbox/ports.js'
import { ENCRYPTED_PREFIX } from '../outbox/store/users.js'
import { sha256 } from './directory.js'
import { NodeHost } from './host/host.js'
import { folderOf } from './store/files.js'
import { openSqliteStore } from './store/store.js'
import { nodeTransport } from './transport.js'

export function nodePorts(name: string, directory: string, baseUrl: string, clock: Clock): Ports {
  // Bound now, so that an app may then put `outbox.fetch` in the place of the global one.
  const send = fetch.bind(globalThis)
  const host = new NodeHost(directory, name)
  return {
    baseUrl,
    openStore: (databaseName, onLost, onBlocked) =>
      openSqliteStore(folderOf(directory, databaseName), {
        onLost,
        onBlocked,
        beforeWrite: () => host.appear(),
        isSealed: databaseName.startsWith(ENCRYPTED_PREFIX),
      }),
    hasStore: async (databaseName) => existsSync(folderOf(directory, databaseName)),
    host,
    clock,
    transport: nodeTransport(send),
    passThrough: send,
    random: Math.random,
    uuid: randomUUID,
    hash: async (bytes) => sha256(bytes),
  }
}
