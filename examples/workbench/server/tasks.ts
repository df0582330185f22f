import type { Document, Task } from '../shared.js'
import { readFields, shortText } from './input.js'
import { search } from './search.js'
import type { Services } from './services.js'

const TASKS_LISTED = 50

/** A POST that makes a new task each time it runs. Its result commits with its receipt, so it runs once. */
export function addTasks<Tx>({ app, holdpost, database }: Services<Tx>): void {
  const post = holdpost.wrap(
    'POST /api/tasks',
    async (request, { tx, user }) => {
      const query = shortText('query', (await readFields(request)).query)
      const sql = database.sqlOf(tx)
      const documents = await sql.query<Document & { id: string }>(
        'SELECT id, title, text FROM documents WHERE owner = ? AND deleted = 0 ORDER BY position',
        user,
      )
      const task: Task = { id: crypto.randomUUID(), query, hits: search(documents, query) }
      await sql.query(
        'INSERT INTO tasks (owner, id, query, hits) VALUES (?, ?, ?, ?)',
        user,
        task.id,
        query,
        JSON.stringify(task.hits),
      )
      return { status: 201, json: task }
    },
    { batch: true },
  )

  app.post('/api/tasks', (c) => post(c.req.raw))

  app.get('/api/tasks', async (c) => {
    const rows = await database.read<{ id: string; query: string; hits: string }>(
      'SELECT id, query, hits FROM tasks WHERE owner = ? ORDER BY position DESC LIMIT ?',
      c.var.user,
      TASKS_LISTED,
    )
    return c.json(rows.reverse().map((row): Task => ({ ...row, hits: JSON.parse(row.hits) })))
  })
}
