import { readEntity } from 'holdpost'
import { expect, test } from 'vitest'
import { memoryRig } from '../memory-rig.js'
import { later } from '../ports-rig.js'

/** The first GET is answered at once, but its answer arrives only on `arrive`. */
function slowFirstRead() {
  const rig = memoryRig()
  rig.seed('/notes/1', { text: 'old' })
  const link = later<void>()
  const reads = () => rig.server.requests.filter(({ method }) => method === 'GET')
  rig.server.front = async ({ method }, pass) => {
    if (method !== 'GET' || reads().length > 1) return
    const answer = pass()
    await link.promise
    return answer
  }
  const read = () => readEntity(rig.outbox, { entityId: 'note/1', url: '/notes/1' })
  return { ...rig, reads, read, arrive: link.give }
}

test('two reads at once share one request', async () => {
  const { read, reads, elapse, arrive } = slowFirstRead()
  const both = [read(), read()]
  await elapse(0)
  arrive()
  expect(await Promise.all(both)).toMatchObject([{ value: { text: 'old' } }, { value: { text: 'old' } }])
  expect(reads()).toHaveLength(1)
})

test('a read after a receipt shares no request that began before it', async () => {
  const { read, send, elapse, arrive, seed } = slowFirstRead()
  const early = read()
  await elapse(0)
  // No view can show what this POST did, so only a new request can.
  await send('POST', '/notes/1/archive', {}, { entityId: 'note/1' })
  await elapse(0)
  seed('/notes/1', { text: 'archived' }, 2)
  const late = read()
  await elapse(0)
  arrive()
  expect(await late).toMatchObject({ value: { text: 'archived' }, source: 'server' })
  await early
})
