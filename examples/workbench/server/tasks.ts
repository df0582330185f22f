import type { Task } from '../shared.js'
import { InvalidInput, problem, readFields, shortText } from './input.js'
import type { Services } from './services.js'
import { startTaskWorker } from './task-worker.js'

interface Row {
  id: string
  query: string
  hits: string
}

const TASKS_LISTED = 50
const INSERT = `
  INSERT INTO tasks (owner, id, query, hits) VALUES (?, ?, ?, 'null') ON CONFLICT DO NOTHING RETURNING id`

const taskOf = ({ id, query, hits }: Row): Task => ({ id, query, hits: JSON.parse(hits) ?? undefined })

/** A task's job row commits with its receipt. The client then reads its `Location` until that says `done`. */
export function addTasks<Tx>({ app, holdpost, database }: Services<Tx>): void {
  const wakeWorker = startTaskWorker(database)

  const post = holdpost.wrap(
    'POST /api/tasks',
    async (request, { tx, user }) => {
      const fields = await readFields(request)
      const id = shortText('id', fields.id ?? crypto.randomUUID())
      const query = shortText('query', fields.query)
      const inserted = await database.sqlOf(tx).query(INSERT, user, id, query)
      if (inserted.length === 0) throw new InvalidInput('A task with this id exists already.')
      return {
        status: 202,
        headers: { Location: `/api/tasks/${encodeURIComponent(id)}` },
        json: { id, query },
      }
    },
    { batch: true },
  )

  app.post('/api/tasks', (c) => post(c.req.raw).finally(wakeWorker))

  app.get('/api/tasks/:id', async (c) => {
    const [row] = await database.read<Row>(
      'SELECT id, query, hits FROM tasks WHERE owner = ? AND id = ?',
      c.var.user,
      shortText('id', c.req.param('id')),
    )
    if (!row) return problem(404, 'The server does not have this task.')
    const task = taskOf(row)
    if (task.hits) return c.json({ ...task, status: 'done' })
    // The process that took the job may have died.
    wakeWorker()
    return c.json(task, 202, { 'Retry-After': '1' })
  })

  app.get('/api/tasks', async (c) => {
    const rows = await database.read<Row>(
      'SELECT id, query, hits FROM tasks WHERE owner = ? ORDER BY position DESC LIMIT ?',
      c.var.user,
      TASKS_LISTED,
    )
    return c.json(rows.reverse().map(taskOf))
  })
}
