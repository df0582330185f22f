/**
 * Random conversations against the real SDK. `HOLDPOST_CHAT_SEEDS=5000-5999` runs a range, and a single
 * seed, as in `HOLDPOST_CHAT_SEEDS=5012`, also prints what happens.
 */
import { expect, test } from 'vitest'
import { playCalm } from './conversations/calm.js'
import { playRough } from './conversations/rough.js'

const chosen = process.env.HOLDPOST_CHAT_SEEDS
const [from, to = from] = (chosen ?? '1-30').split('-').map(Number)
if (!(Number.isInteger(from) && to >= from))
  throw new Error('HOLDPOST_CHAT_SEEDS is a seed, or a range such as 1-500')
const timeout = 90_000 + (to - from) * 5000

async function run(play) {
  const reached = {}
  const failures = []
  const count = (what: string) => {
    reached[what] = (reached[what] ?? 0) + 1
  }
  const log = (line: string) => from === to && process.stdout.write(`${line}\n`)
  for (let seed = from; seed <= to && failures.length < 10; seed++)
    await play(seed, count, log).catch((error) => {
      if (from === to) throw error
      failures.push(`${seed}: ${error.message.replaceAll(/\s+/g, ' ').slice(0, 200)}`)
    })
  expect(failures).toEqual([])
  if (chosen) process.stdout.write(`${JSON.stringify(reached)}\n`)
  return Object.keys(reached)
}

test('through outages, reloads and two tabs, no message is lost or doubled, and no tool runs twice or denied', {
  timeout,
}, async () => {
  const reached = await run(playRough)
  if (chosen) return
  expect(reached).toEqual(
    expect.arrayContaining([
      ...[
        'type',
        'edit',
        'regenerate',
        'remove',
        'answer',
        'stop',
        'reload',
        'a second tab',
        'two tabs at once',
      ],
      ...['refused', 'busy', 'lost', 'cut'].map((mishap) => `a request was ${mishap}`),
      ...['the link changed', 'an answer was fetched again', 'a message waited behind a call'],
      ...['a server tool ran', 'a page tool ran', 'a call was denied', 'a call ended in an error'],
    ]),
  )
})

test('with no fault, the chat and the requests equal those of DefaultChatTransport', {
  timeout,
}, async () => {
  const reached = await run(playCalm)
  const deeds = ['type', 'edit', 'regenerate', 'remove', 'answer', 'stop']
  if (!chosen) expect(reached).toEqual(expect.arrayContaining(deeds.map((deed) => `calm: ${deed}`)))
})
