import { expect, test } from 'vitest'
import { json, portsRig } from '../ports-rig.js'

test('an opening takes the secrets out of all format 1’s receipts, once, and leaves the others whole', async () => {
  const rig = portsRig()
  rig.answer = () => json({ saved: true })
  const { outbox, send } = rig.open()
  await Promise.all(Array.from({ length: 52 }, (_, at) => send('PUT', '/a?b=1', { at })))
  await outbox.flush()
  await outbox.close()
  expect(rig.records('meta')[0].hasNoOldSecrets).toBe(true)
  for (const [at, receipt] of rig.records('receipts').entries())
    Object.assign(receipt, { endedAt: undefined }, at && { body: '{"password":"hunter2"}' })
  rig.records('meta')[0].hasNoOldSecrets = undefined

  rig.open()
  await rig.elapse()
  const receipts = rig.records('receipts')
  expect(receipts.filter(({ body, response, url }) => body || response || url.includes('?'))).toHaveLength(1)
  expect([receipts.length, rig.records('meta')[0].hasNoOldSecrets]).toEqual([52, true])
  expect(JSON.stringify(receipts)).not.toContain('hunter2')
})
