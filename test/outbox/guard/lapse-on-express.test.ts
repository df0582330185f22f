import { createServer } from 'node:http'
import express from 'express'
import { createExpressHoldpost } from 'holdpost/server/express'
import { expect, onTestFinished, test } from 'vitest'
import { openSqlite } from '../../server/databases.js'
import { addEffect } from '../../server/notes.js'
import { listen } from '../../support/serve.js'
import { deviceFor } from '../rig.js'

test.each([401, 419])('a session that lapses with %i inside a batch holds the rest', async (status) => {
  const database = await openSqlite()
  const holdpost = createExpressHoldpost({ store: database.store, user: () => 'ann' })
  let ordersLeft = 8
  const app = express()
  app.all('/api/holdpost', holdpost.endpoint(app))
  app.use(express.json())
  app.post(
    '/api/orders',
    (_, response, next) => (ordersLeft-- > 0 ? next() : response.sendStatus(status)),
    holdpost.wrap(
      'POST /api/orders',
      async (request, { tx }) => {
        await addEffect(database, tx, `${request.body.n}`)
        return { status: 201, json: {} }
      },
      { batch: true },
    ),
  )
  const served = await listen(createServer(app))
  onTestFinished(() => served.close())
  const outbox = deviceFor(fetch, { user: 'ann', endpoint: '/api/holdpost' }, { baseUrl: served.url }).open()
  outbox.pause()
  for (let n = 0; n < 40; n++)
    await outbox.submit({ entityId: `order/${n}`, method: 'POST', url: '/api/orders', body: { n } })

  for (const pending of [32, 24]) {
    ordersLeft = 8
    outbox.resume()
    await expect.poll(() => outbox.flush().then(() => outbox.status.pending)).toBe(pending)
    expect(outbox.status).toMatchObject({ needsSignIn: true, needsReview: 0 })
  }
  ordersLeft = Infinity
  outbox.resume()
  await expect.poll(() => outbox.flush().then(() => outbox.status.pending)).toBe(0)
  expect((await database.effects()).map(Number).sort((a, b) => a - b)).toEqual([...Array(40).keys()])
})
