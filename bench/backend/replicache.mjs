import { gunzipSync } from 'node:zlib'
import { writeDocument } from './documents.mjs'

const SCHEMA = [
  'CREATE TABLE replicache_clients (id TEXT PRIMARY KEY, clientGroup TEXT, lastMutation INTEGER, version INTEGER)',
  'CREATE TABLE replicache_versions (id TEXT PRIMARY KEY, version INTEGER)',
]

const versionOf = (tx) =>
  tx.prepare('SELECT coalesce(max(version), 0) AS version FROM replicache_clients').get().version

function push(tx, { clientGroupID, mutations }) {
  const version = versionOf(tx) + 1
  for (const { clientID, id, args } of mutations) {
    const client = tx.prepare('SELECT lastMutation FROM replicache_clients WHERE id = ?').get(clientID)
    const expected = (client?.lastMutation ?? 0) + 1
    if (id < expected) continue
    if (id > expected) throw new Error(`Mutation ${id} came before mutation ${expected}.`)
    writeDocument(tx, args.id, args.body)
    tx.prepare('REPLACE INTO replicache_versions VALUES (?, ?)').run(args.id, version)
    tx.prepare('REPLACE INTO replicache_clients VALUES (?, ?, ?, ?)').run(
      clientID,
      clientGroupID,
      id,
      version,
    )
  }
  return {}
}

function pull(tx, { clientGroupID, cookie }) {
  const since = cookie ?? 0
  const clients = tx
    .prepare('SELECT id, lastMutation FROM replicache_clients WHERE clientGroup = ? AND version > ?')
    .all(clientGroupID, since)
  const changed = tx
    .prepare('SELECT id, title, text FROM documents JOIN replicache_versions USING (id) WHERE version > ?')
    .all(since)
  return {
    cookie: versionOf(tx),
    lastMutationIDChanges: Object.fromEntries(clients.map(({ id, lastMutation }) => [id, lastMutation])),
    patch: changed.map(({ id, ...value }) => ({ op: 'put', key: id, value })),
  }
}

/** Replicache's push and pull, by its global version strategy, with one commit for a whole push. */
export async function addReplicache(site, database) {
  for (const statement of SCHEMA) await database.read(statement)

  for (const [name, handle] of Object.entries({ push, pull })) {
    site.post(`/api/replicache/${name}`, async (c) => {
      const bytes = Buffer.from(await c.req.arrayBuffer())
      const request = JSON.parse(c.req.header('Content-Encoding') === 'gzip' ? gunzipSync(bytes) : bytes)
      return c.json(await database.store.transaction((tx) => handle(tx, request)))
    })
  }
}
