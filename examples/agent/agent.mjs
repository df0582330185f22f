// Tidies the titles of the workbench's documents, and asks before each change. Kill it whenever you like.
import { createInterface } from 'node:readline'
import { readEntity, readList } from 'holdpost'
import { approve, decline, listProposals, propose } from 'holdpost/agent'
import { createOutbox } from 'holdpost/node'

const [user, baseUrl = 'http://127.0.0.1:3000', directory = '.data/agent'] = process.argv.slice(2)
if (!user) {
  console.error('Usage: node agent.mjs <user name> [the workbench’s URL] [directory]')
  process.exit(2)
}

// From here on it delivers whatever was approved before the last kill.
const outbox = createOutbox({
  name: 'agent',
  user,
  baseUrl,
  directory,
  endpoint: '/api/holdpost',
  headers: () => ({ Authorization: `Bearer ${encodeURIComponent(user)}` }),
})
const quoted = JSON.stringify
outbox.subscribe(({ receipts }) => {
  for (const { outcome, meta } of receipts) console.log(`${outcome}: ${quoted(meta.title)}`)
})

const terminal = createInterface({ input: process.stdin })
const lines = terminal[Symbol.asyncIterator]()

/** True or false; or nothing at the end of the input, which leaves the question for the next run. */
async function ask(question) {
  for (;;) {
    console.log(`${question} [y/n]`)
    const { value, done } = await lines.next()
    if (done) return
    if (/^(y|yes|n|no)$/i.test(value.trim())) return /y/i.test(value)
  }
}

/** A real agent would ask a model here. */
function tidy(title) {
  return title
    .trim()
    .replace(/\s+/g, ' ')
    .replace(/^./u, (first) => first.toUpperCase())
}

const { rows, error } = await readList(outbox, {
  prefix: 'document/',
  url: '/api/documents',
  idOf: (row) => row.id,
})
if (error) console.log(`Going by what is stored here: ${error.message}`)
for (const { entityId, value: row, state } of rows) {
  if (state !== 'committed' || tidy(row.title) === row.title) continue
  const url = `/api/documents/${encodeURIComponent(row.id)}`
  const { value, baseRevision } = await readEntity(outbox, { entityId, url })
  if (!value) continue
  const title = tidy(value.title)
  const write = { entityId, method: 'PUT', url, body: { ...value, title }, baseRevision, meta: { title } }
  // With a key, a second run proposes nothing twice, and nothing that was declined.
  await propose(outbox, { ...write, baseValue: value }, { key: `${entityId} ${value.title}` })
}

for (const { proposalId, baseValue, value } of await listProposals(outbox)) {
  const answer = await ask(`Rename ${quoted(baseValue.title)} to ${quoted(value.title)}?`)
  if (answer) await approve(outbox, proposalId)
  else if (answer === false) await decline(outbox, proposalId)
}

await outbox.flush()
for (const { operationId, meta, review } of await outbox.list({ needsReview: true })) {
  if (await ask(`${quoted(meta.title)} was not saved. ${review.explanation} Drop it?`))
    await outbox.resolve(operationId, 'theirs')
}

terminal.close()
// The process ends by itself once nothing is left to send.
if (outbox.status.pending) console.log(`Waiting for the server, with ${outbox.status.pending} approved.`)
