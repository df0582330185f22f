import { expect, test } from 'vitest'
import { launchChromium } from '../support/chromium.js'
import { frozenParts, settled } from './actions.js'
import { shareBrowser, startRig } from './rig.js'

const chromium = shareBrowser(launchChromium)

/** What is wrong, the part of a submission as source text, and what the error must name. */
const BAD_PARTS: [string, string, RegExp][] = [
  ['no entityId', '{ entityId: undefined }', /entityId/],
  ['an empty entityId', '{ entityId: "" }', /entityId/],
  ['no method', '{ method: undefined }', /method/],
  ['no url', '{ url: undefined }', /url/i],
  ['a url that cannot be parsed', '{ url: "http://" }', /url/i],
  ['a function in the body', '{ body: { onSave() {} } }', /function|onSave/i],
  ['a Map in the body', '{ body: { tags: new Map([[1, 2]]) } }', /Map|tags/],
  ['NaN in the body', '{ body: { price: NaN } }', /NaN|price/],
  ['a BigInt in the body', '{ body: { id: 1n } }', /bigint/i],
  ['a cycle in the body', '{ body: ((a) => Object.assign(a, { a }))({}) }', /circular|cycl|itself/i],
  ['a stream as the body', '{ body: new ReadableStream() }', /stream/i],
  ['a body over the default limit', '{ body: new Uint8Array(101 * 2 ** 20) }', /maxBodyBytes/],
]

test('submit refuses bad input by its cause, and harms neither stored nor simultaneous writes', async () => {
  const rig = await startRig(chromium())
  rig.proxy.set({ offline: true })
  const tab = await rig.open()
  await tab.evaluate(() => save('a', 'earlier'))
  const stored = await frozenParts(tab)

  for (const [wrong, part, cause] of BAD_PARTS) {
    const [, failure] = await tab.evaluate(
      `Promise.all([increment('beside'), failureOf(() => save('a', 'bad', ${part}))])`,
    )
    expect.soft(failure, wrong).toMatchObject({ ours: true, message: expect.stringMatching(cause) })
  }

  const queued = await frozenParts(tab)
  expect(queued.filter((operation) => operation.entityId === 'document/a')).toEqual(stored)
  rig.proxy.heal()
  await Promise.all(queued.map(({ operationId }) => settled(tab, operationId)))
  expect(await rig.applied('document/a')).toEqual(['earlier'])
  expect(await rig.applied('counter/beside')).toHaveLength(BAD_PARTS.length)
})

test('the size limit counts bytes, and lets a body of just that size in', async () => {
  const rig = await startRig(chromium(), { maxBodyBytes: 10 })
  const tab = await rig.open()
  const submit = (body: string) => tab.evaluate((body) => failureOf(() => save('a', '', { body })), body)
  expect(await submit('ééééé')).toBeUndefined()
  expect(await submit('éééééx')).toMatchObject({ code: 'too_large' })
})

test('a malformed key or body gets a 4xx problem and has no effect', async () => {
  const rig = await startRig(chromium())
  const tab = await rig.open()
  const good = '{"title":"a","text":"b"}'
  for (const [method, url, key, body] of [
    ['PUT', '/api/documents/a', 'k'.repeat(256), good],
    ['PUT', '/api/documents/a', '"unclosed', good],
    ['PUT', '/api/documents/a', '"fine"', '{"title":'],
    ['POST', '/api/holdpost', '"fine"', '{"operations":'],
  ]) {
    const answer = await tab.evaluate(
      async (method, url, key, body) => {
        const headers = { 'idempotency-key': key, 'content-type': 'application/json' }
        const response = await fetch(url, { method, headers, body })
        return `${response.status} ${response.headers.get('content-type')}`
      },
      ...[method, url, key, body],
    )
    expect.soft(answer, `${key} ${body}`).toMatch(/^4\d\d application\/problem\+json/)
  }
  expect(await rig.app.effects()).toEqual([])
})
