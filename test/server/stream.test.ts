import { describe, expect, test } from 'vitest'
import { layOut } from './adapter-app.js'
import { adapters } from './adapters.js'
import { key, post, summary } from './caller.js'

const STORED = { status: 201, headers: { location: '/api/answers/1' }, json: { id: 1 } }

describe.each(Object.keys(adapters))('a reply with a stream on %s', (name) => {
  async function start(replyWith = (stream) => ({ ...STORED, stream })) {
    const app = await layOut(name)
    const source = { starts: 0, effectsAtStart: undefined, controller: undefined, isCancelled: false }
    async function stream() {
      source.starts++
      // On SQLite this would wait for ever inside the handler's transaction.
      source.effectsAtStart = await app.effects()
      const body = new ReadableStream({
        start: (controller) => Object.assign(source, { controller }),
        cancel: () => Object.assign(source, { isCancelled: true }),
      })
      return new Response(body.pipeThrough(new TextEncoderStream()), {
        headers: { 'content-type': 'text/event-stream' },
      })
    }
    app.route('POST', '/api/chat', (context) => replyWith(stream, context))
    const caller = await app.start()
    const headers = { authorization: 'Bearer ann', 'content-type': 'application/json', ...key('k') }
    const open = (signal) => fetch(`${caller.url}/api/chat`, { method: 'POST', headers, body: '{}', signal })
    return { ...app, ...caller, source, open, again: () => caller.send('POST', '/api/chat', '{}', key('k')) }
  }

  test('starts after the commit, arrives piece by piece, and a copy gets the stored reply', async () => {
    const app = await start()
    const response = await app.open()
    expect(Object.fromEntries(response.headers)).toMatchObject({
      'content-type': 'text/event-stream',
      location: '/api/answers/1',
      'x-accel-buffering': 'no',
      'cache-control': 'no-transform',
      'holdpost-receipt': expect.any(String),
    })
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader()
    for (const piece of ['data: one\n\n', 'data: two\n\n']) {
      app.source.controller.enqueue(piece)
      expect((await reader.read()).value).toBe(piece)
    }
    const copy = await app.again()
    expect([summary(copy), copy.body, copy.headers.location]).toEqual([
      '201 replayed',
      '{"id":1}',
      '/api/answers/1',
    ])
    app.source.controller.close()
    expect((await reader.read()).done).toBe(true)
    expect(app.source).toMatchObject({ starts: 1, effectsAtStart: ['/api/chat'] })
  })

  test('keeps its own rules for caches and proxies', async () => {
    const headers = { 'cache-control': 'no-store', 'x-accel-buffering': 'yes' }
    const app = await start(() => ({ ...STORED, stream: () => new Response('whole', { headers }) }))
    expect((await app.again()).headers).toMatchObject({
      ...headers,
      'cache-control': 'no-store, no-transform',
    })
  })

  test('that breaks is cut, reported and not run again', async () => {
    const app = await start()
    const reader = (await app.open()).body.getReader()
    app.source.controller.enqueue('data: one\n\n')
    await reader.read()
    app.source.controller.error(new Error('The model went away.'))
    await expect(reader.read()).rejects.toThrow()
    expect(app.events.map(({ type }) => type)).toEqual(['ran', 'stream-failed'])
    expect([summary(await app.again()), app.source.starts]).toEqual(['201 replayed', 1])
  })

  test('is cancelled when the caller hangs up', async () => {
    const app = await start()
    const hangUp = new AbortController()
    await app.open(hangUp.signal)
    hangUp.abort()
    await expect.poll(() => app.source.isCancelled).toBe(true)
    expect(app.events.map(({ type }) => type)).toEqual(['ran'])
  })

  test.each([
    ['throws', () => Promise.reject(new Error('No model'))],
    ['gives a 429', () => new Response(null, { status: 429 })],
  ])('that %s leaves the stored reply as the answer', async (_, stream) => {
    const app = await start(() => ({ ...STORED, stream }))
    expect(summary(await app.again())).toBe('201 stored')
    expect(app.events.map(({ type }) => type)).toEqual(['ran', 'stream-failed'])
  })

  test('in a batch runs its handler once, starts after the commit and is read to its end', async () => {
    let runs = 0
    const app = await start((stream) => ({ ...STORED, json: ++runs, stream }))
    const [result] = await app.batch([post(0, 'chat')])
    expect([summary(result), result.body]).toEqual(['201 stored', '1'])
    await expect.poll(() => app.source.controller).toBeDefined()
    for (let n = 0; n < 100; n++) app.source.controller.enqueue('data: more\n\n')
    await expect.poll(() => app.source.controller.desiredSize).toBe(1)
    app.source.controller.error(new Error('The model went away.'))
    await expect.poll(() => app.events.map(({ type }) => type)).toEqual(['ran', 'stream-failed'])
    expect(app.source).toMatchObject({ starts: 1, effectsAtStart: ['/api/chat'] })
  })

  test('does not start when nothing commits', async () => {
    const replies = [() => ({ status: 422 }), ({ rollback }) => ({ json: rollback() }), () => ({})]
    const app = await start((stream, context) => ({ ...replies.shift()(context), stream }))
    const send = (headers) => app.send('POST', '/api/chat', '{}', headers)
    const seen = [await send(), await send(), await send({ 'if-match': '"1"' })]
    expect(seen.map(summary)).toEqual(['422 stored', '200 stored', '500 unchecked-revision'])
    expect([app.source.starts, await app.effects()]).toEqual([0, []])
  })
})
