import type { Message } from '../shared.js'
import { answer } from './assistant.js'
import { WORDS } from './assistant-words.js'
import { InvalidInput, longText, problem, readFields, shortText } from './input.js'
import type { Services } from './services.js'

const LINES = { 'Content-Type': 'application/x-ndjson' }
const INSERT =
  'INSERT INTO messages (owner, id, question) VALUES (?, ?, ?) ON CONFLICT DO NOTHING RETURNING id'

async function readMessage(request: Request): Promise<Message> {
  const { id, question, language, document } = await readFields(request)
  if (typeof language !== 'string' || !Object.hasOwn(WORDS, language))
    throw new InvalidInput(`The language must be one of ${Object.keys(WORDS).join(', ')}.`)
  const { title, text } = Object(document)
  return {
    id: shortText('id', id),
    question: longText('question', question),
    language: language as Message['language'],
    document: { title: longText('title', title), text: longText('text', text) },
  }
}

/** A message commits with its receipt. Its answer starts after that, so a retry never asks a model twice. */
export function addMessages<Tx>({ app, holdpost, database }: Services<Tx>): void {
  /** One part to a line. The answer is finished and stored even if the caller hangs up. */
  function streamAnswer(user: string, message: Message): Response {
    let isHeard = true
    const body = new ReadableStream<Uint8Array>({
      async start(controller) {
        let lines = ''
        for await (const part of answer(message)) {
          const line = `${JSON.stringify(part)}\n`
          lines += line
          if (isHeard) controller.enqueue(Buffer.from(line))
        }
        await database.read(
          'UPDATE messages SET answer = ? WHERE owner = ? AND id = ?',
          lines,
          user,
          message.id,
        )
        if (isHeard) controller.close()
      },
      cancel() {
        isHeard = false
      },
    })
    return new Response(body, { headers: LINES })
  }

  const post = holdpost.wrap('POST /api/messages', async (request, { tx, user }) => {
    const message = await readMessage(request)
    const inserted = await database.sqlOf(tx).query(INSERT, user, message.id, message.question)
    if (inserted.length === 0) throw new InvalidInput('A message with this id exists already.')
    return {
      status: 201,
      headers: { Location: `/api/messages/${encodeURIComponent(message.id)}` },
      json: { id: message.id },
      stream: () => streamAnswer(user, message),
    }
  })

  app.post('/api/messages', (c) => post(c.req.raw))

  // The same bytes as the stream had, so that Holdpost can go on where it was cut.
  app.get('/api/messages/:id', async (c) => {
    const [row] = await database.read<{ answer: string | null }>(
      'SELECT answer FROM messages WHERE owner = ? AND id = ?',
      c.var.user,
      shortText('id', c.req.param('id')),
    )
    if (!row) return problem(404, 'The server does not have this message.')
    return row.answer === null ? c.body(null, 202, { 'Retry-After': '1' }) : c.body(row.answer, 200, LINES)
  })
}
