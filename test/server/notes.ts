import type { HandlerContext, PlainReply, ReceiptStore } from 'holdpost/server'
import type { PostgresTx } from 'holdpost/server/postgres'
import type { SqliteTx } from 'holdpost/server/sqlite'

type Row = Record<string, unknown>

/** Lets one handler run on both databases. Parameters are written as `?`. */
export interface Database<Tx> {
  store: ReceiptStore<Tx> & {
    transaction<Result>(work: (tx: Tx) => Result | Promise<Result>): Promise<Result>
  }
  query(tx: Tx, sql: string, ...values: unknown[]): Promise<Row[]>
}

const NOTES = 'CREATE TABLE notes (id text PRIMARY KEY, revision integer, text text, edited_at float8);'
export const TABLES = {
  sqlite: `${NOTES} CREATE TABLE effects (position integer PRIMARY KEY, text text NOT NULL)`,
  postgres: `${NOTES} CREATE TABLE effects (position serial PRIMARY KEY, text text NOT NULL)`,
}

export async function sqliteQuery(tx: SqliteTx, sql: string, ...values: unknown[]): Promise<Row[]> {
  const statement = tx.prepare(sql)
  if (statement.reader) return statement.all(...values) as Row[]
  statement.run(...values)
  return []
}

export async function postgresQuery(tx: PostgresTx, sql: string, ...values: unknown[]): Promise<Row[]> {
  let count = 0
  return (
    await tx.query(
      sql.replaceAll('?', () => `$${++count}`),
      values,
    )
  ).rows
}

/** Adds a row each time that it runs, so that a second effect cannot hide. */
export async function addEffect<Tx>({ query }: Database<Tx>, tx: Tx, text: string): Promise<number> {
  const [row] = await query(tx, 'INSERT INTO effects (text) VALUES (?) RETURNING position', text)
  return row?.position as number
}

export async function saveNote<Tx>(
  database: Database<Tx>,
  { tx, params: { id }, editedAt, checkRevision }: HandlerContext<Tx, { id: string }>,
  text: string,
): Promise<PlainReply> {
  // Before the check, so that a conflict has something to undo.
  await addEffect(database, tx, text)
  const [old] = await database.query(tx, 'SELECT * FROM notes WHERE id = ?', id)
  checkRevision(
    old && { revision: Number(old.revision), value: { text: old.text }, editedAt: Number(old.edited_at) },
  )
  const revision = Number(old?.revision ?? 0) + 1
  await database.query(tx, 'DELETE FROM notes WHERE id = ?', id)
  await database.query(tx, 'INSERT INTO notes VALUES (?, ?, ?, ?)', id, revision, text, editedAt)
  return { headers: { etag: `"${revision}"` }, json: { id, text } }
}

export function bearer(authorization: string | null | undefined): string | undefined {
  return authorization?.match(/^Bearer (.+)$/)?.[1]
}
