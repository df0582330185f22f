import { upload, uploads } from 'holdpost/uploads'
import { expect, test, vi } from 'vitest'
import { extensionOf } from '../../../src/outbox/extension.js'
import { openTus } from '../../uploads/tus-server.js'
import { deviceFor } from '../rig.js'

test('an upload that a person says arrived gives its URL to the write that waits, and frees its chunks', async () => {
  const tus = await openTus({ onUploadFinish: () => Promise.reject({ status_code: 500, body: 'Failed' }) })
  const posted = []
  const device = deviceFor(
    async (sent) => {
      if (sent.headers.has('tus-resumable')) return tus.server.handleWeb(sent)
      return sent.method === 'POST' ? Response.json(posted.push(await sent.json())) : new Response()
    },
    { capabilities: [uploads] },
  )
  const outbox = device.open()
  const eventually = (check) =>
    vi.waitFor(() => device.clock.advance(500).then(check), { interval: 1, timeout: 10_000 })
  const { operationId, fileUrl } = await upload(outbox, { file: new File(['a,b'], 'a.csv'), url: '/files' })
  await outbox.submit({ entityId: 'import', method: 'POST', url: '/imports', body: { fileUrl } })
  await eventually(() => expect(outbox.status.needsReview).toBe(1))
  await outbox.resolve(operationId, { arrived: true })
  await eventually(() => expect(posted).toHaveLength(1))
  expect(String(await tus.bytesAt(posted[0].fileUrl))).toBe('a,b')
  expect(await extensionOf(outbox).read((tx) => tx.extras.under(['file']))).toEqual([])
})
