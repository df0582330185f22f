import type { Label } from '../shared.js'
import { readFields, shortText } from './input.js'
import { etagOf, type Services } from './services.js'

interface Row {
  id: string
  label: string
  revision: number
  edited_at: number
}

const UPSERT = `
  INSERT INTO labels (owner, id, revision, label, edited_at) VALUES (?, ?, ?, ?, ?)
  ON CONFLICT (owner, id) DO UPDATE
  SET revision = excluded.revision, label = excluded.label, edited_at = excluded.edited_at`

/** A label is an entity of its own, so that setting it never conflicts with an edit of its document. */
export function addLabels<Tx>({ app, holdpost, database }: Services<Tx>): void {
  const put = holdpost.wrap(
    'PUT /api/labels/:id',
    async (request, { tx, user, params, editedAt, checkRevision }) => {
      const id = shortText('id', params.id)
      const label = shortText('label', (await readFields(request)).label)
      const sql = database.sqlOf(tx)
      await sql.lock('label', user, id)
      const [row] = await sql.query<Row>('SELECT * FROM labels WHERE owner = ? AND id = ?', user, id)
      checkRevision(row && { revision: row.revision, editedAt: row.edited_at, value: { label: row.label } })
      const revision = (row?.revision ?? 0) + 1
      await sql.query(UPSERT, user, id, revision, label, editedAt)
      return { headers: { ETag: etagOf(revision) }, json: { label } }
    },
    { batch: true, lastWriteWins: true },
  )

  app.put('/api/labels/:id', (c) => put(c.req.raw))

  app.get('/api/labels', async (c) => {
    const rows = await database.read<Row>('SELECT * FROM labels WHERE owner = ?', c.var.user)
    return c.json(rows.map(({ id, label, revision }): Label => ({ id, label, revision: etagOf(revision) })))
  })
}
