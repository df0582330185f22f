import { USER } from '../workload.mjs'

// Triggers log inside the writing transaction, whichever route it came through.
const LOG = 'BEGIN INSERT INTO arrivals VALUES (NEW.id, NEW.title, length(NEW.text)); END'
const SCHEMA = [
  'CREATE TABLE arrivals (id TEXT, title TEXT, length INTEGER)',
  `CREATE TRIGGER log_insert AFTER INSERT ON documents ${LOG}`,
  `CREATE TRIGGER log_update AFTER UPDATE ON documents ${LOG}`,
]

export async function logArrivals(database) {
  for (const statement of SCHEMA) await database.read(statement)
}

export async function readArrivals(database) {
  return {
    log: await database.read('SELECT * FROM arrivals ORDER BY rowid'),
    documents: await database.read('SELECT id, title, text FROM documents'),
  }
}

/** The field day's writes, in Holdpost's server and in Django. */
export const JOB_WRITES =
  'CREATE TABLE job_writes (id INTEGER PRIMARY KEY, number INTEGER, job INTEGER, content BLOB)'

export const readJobWrites = (database) =>
  database.read('SELECT id, number, job, length(content) AS length FROM job_writes ORDER BY id')

/** The read and the write of the workbench's document route, for peers with a protocol of their own. */
export function writeDocument(tx, id, { title, text }) {
  tx.prepare('SELECT revision, title, text FROM documents WHERE owner = ? AND id = ? AND deleted = 0').get(
    USER,
    id,
  )
  tx.prepare(
    `INSERT INTO documents (owner, id, revision, deleted, title, text) VALUES (?, ?, 1, 0, ?, ?)
     ON CONFLICT (owner, id) DO UPDATE
     SET revision = documents.revision + 1, deleted = 0, title = excluded.title, text = excluded.text
     RETURNING revision`,
  ).get(USER, id, title, text)
}
