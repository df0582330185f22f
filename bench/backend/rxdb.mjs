import { writeDocument } from './documents.mjs'

/** RxDB's push: a row that the server already has is answered as a conflict. */
export async function addRxdb(site, database) {
  await database.read('CREATE TABLE rxdb_rows (key TEXT PRIMARY KEY)')

  site.post('/api/rxdb/push', async (c) => {
    const rows = await c.req.json()
    const conflicts = await database.store.transaction((tx) => {
      const known = []
      for (const { newDocumentState: row } of rows) {
        const isNew = tx.prepare('INSERT OR IGNORE INTO rxdb_rows VALUES (?)').run(row.key).changes > 0
        if (isNew) writeDocument(tx, row.documentId, row)
        // Rows never change, so the server's state is the one that was sent.
        else known.push(row)
      }
      return known
    })
    return c.json(conflicts)
  })
}
