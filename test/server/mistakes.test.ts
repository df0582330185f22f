import { createServer } from 'node:http'
import express from 'express'
import { createExpressHoldpost } from 'holdpost/server/express'
import { createSqliteStore } from 'holdpost/server/sqlite'
import { expect, onTestFinished, test } from 'vitest'
import { listen } from '../support/serve.js'

async function postTo(pattern, handler) {
  const errors = []
  const store = createSqliteStore({ path: ':memory:' })
  const holdpost = createExpressHoldpost({
    store,
    user: () => 'ann',
    onEvent: ({ error }) => errors.push(`${error}`),
  })
  const server = await listen(createServer(express().post('/api/notes', holdpost.wrap(pattern, handler))))
  onTestFinished(() => server.close().then(store.close))
  const response = await fetch(`${server.url}/api/notes`, {
    method: 'POST',
    headers: { 'idempotency-key': 'k' },
  })
  return { status: response.status, type: (await response.json()).type, errors }
}

test.each([
  ['json', (response) => response.json({ id: 1 })],
  ['end', (response) => response.status(201).end()],
  ['redirect', (response) => response.redirect('/done')],
])('a handler that answers through res.%s claims no success that was not committed', async (_, answer) => {
  expect(await postTo('POST /api/notes', (request) => void answer(request.res))).toEqual({
    status: 500,
    type: 'urn:holdpost:problem:failed',
    errors: [expect.stringContaining('must return { status, json }')],
  })
})

test('a pattern that is not the full path is named in the log', async () => {
  const { errors } = await postTo('POST /notes', () => ({ status: 204 }))
  expect(errors).toEqual([expect.stringContaining('must be the full path and match POST /api/notes')])
})

test('checkRevision and endpoint say what they take', async () => {
  const { errors } = await postTo('POST /api/notes', (_, { checkRevision }) => checkRevision(1))
  expect(errors).toEqual([expect.stringContaining('takes { revision, value }')])
  const holdpost = createExpressHoldpost({
    store: createSqliteStore({ path: ':memory:' }),
    user: () => 'ann',
  })
  expect(() => holdpost.endpoint()).toThrow('needs the Express app')
})
