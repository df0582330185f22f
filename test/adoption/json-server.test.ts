import { createServer } from 'node:http'
import jsonServer from 'json-server'
import { expect, onTestFinished, test } from 'vitest'
import { listen } from '../support/serve.js'
import { plainSite, shareChromium } from './rig.js'

const site = await plainSite(`
  window.write = (entityId, method, url, body, creates) => outbox.submit({ entityId, method, url, body, creates })`)
const tabsOn = shareChromium()

async function startJsonServer(before = (_request, _response, next) => next()) {
  const router = jsonServer.router({ posts: [{ id: 1, title: 'Old' }], attachments: [] })
  const app = jsonServer.create()
  for (const [path, text] of Object.entries(site)) {
    app.get(path, (_, response) => response.type(path.endsWith('.js') ? 'js' : 'html').send(text))
  }
  const server = await listen(createServer(app.use(before, router)))
  onTestFinished(() => server.close())
  return { url: server.url, data: () => router.db.getState() }
}

test('a create, edit, attach and delete flow made offline lands on json-server', async () => {
  const { url, data } = await startJsonServer()
  const tab = await tabsOn(url)()
  await tab.setOfflineMode(true)
  await tab.evaluate(async () => {
    start()
    const [post, kept, dropped] = [outbox.newId(), outbox.newId(), outbox.newId()]
    await write(`post/${post}`, 'POST', '/posts', { title: 'Draft' }, post)
    await write(`post/${post}`, 'PUT', `/posts/${post}`, { id: post, title: 'Edited' })
    await write(`post/${post}`, 'PATCH', `/posts/${post}`, { done: true })
    await write(`file/${kept}`, 'POST', '/attachments', { postId: post, name: 'kept' }, kept)
    await write(`file/${dropped}`, 'POST', `/posts/${post}/attachments`, { name: 'dropped' }, dropped)
    await write(`file/${dropped}`, 'DELETE', `/attachments/${dropped}`)
    await write('post/1', 'PATCH', '/posts/1', { seeAlso: [post] })
    await outbox.close()
  })
  await tab.setOfflineMode(false)
  await tab.reload()
  const outcomes = await tab.evaluate(async () => {
    start()
    await outbox.flush()
    return (await outbox.receipts()).map(({ outcome }) => outcome)
  })
  expect(outcomes).toEqual(Array(7).fill('committed'))
  expect(data()).toEqual({
    posts: [
      { id: 1, title: 'Old', seeAlso: [2] },
      { id: 2, title: 'Edited', done: true },
    ],
    attachments: [{ id: expect.any(Number), postId: 2, name: 'kept' }],
  })
})

test('killed between a create’s receipt and the update, the update uses the server’s id', async () => {
  let isHolding = true
  const updates = []
  const { url, data } = await startJsonServer((request, _, next) => {
    if (request.method === 'PUT') updates.push(request.url)
    if (request.method !== 'PUT' || !isHolding) next()
  })
  const open = tabsOn(url)
  await (await open()).evaluate(async () => {
    start()
    const id = outbox.newId()
    await Promise.all([
      write(`post/${id}`, 'POST', '/posts', { title: 'Draft' }, id),
      write(`post/${id}`, 'PUT', `/posts/${id}`, { title: 'Edited' }),
    ])
  })
  await expect.poll(() => updates).toHaveLength(1)
  await tabsOn.browser().killAndRelaunch()
  isHolding = false
  await (await open()).evaluate(() => start())
  await expect
    .poll(() => data().posts)
    .toEqual([
      { id: 1, title: 'Old' },
      { id: 2, title: 'Edited' },
    ])
  expect(updates).toEqual(['/posts/2', '/posts/2'])
})
