import type { Document, Task } from '../shared.js'
import { InvalidInput, readFields, shortText } from './input.js'
import { search } from './search.js'
import type { Services } from './services.js'

const TASKS_LISTED = 50
const INSERT =
  'INSERT INTO tasks (owner, id, query, hits) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id'

/** A task's result commits with its receipt, so a retry gets that result and does not search again. */
export function addTasks<Tx>({ app, holdpost, database }: Services<Tx>): void {
  const post = holdpost.wrap(
    'POST /api/tasks',
    async (request, { tx, user }) => {
      const fields = await readFields(request)
      const id = shortText('id', fields.id ?? crypto.randomUUID())
      const query = shortText('query', fields.query)
      const sql = database.sqlOf(tx)
      const documents = await sql.query<Document & { id: string }>(
        'SELECT id, title, text FROM documents WHERE owner = ? AND deleted = 0 ORDER BY position',
        user,
      )
      const task: Task = { id, query, hits: search(documents, query) }
      const inserted = await sql.query(INSERT, user, id, query, JSON.stringify(task.hits))
      if (inserted.length === 0) throw new InvalidInput('A task with this id exists already.')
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
