/** When a probe goes, what it asks, and what its answer makes of the link. */
import { readEntity } from 'holdpost'
import { describe, expect, test } from 'vitest'
import { cut, MINUTE, webPage } from '../memory-rig.js'
import { isRead, json, later, portsRig, status } from '../ports-rig.js'

const OTHER = 'http://other.test'

function linkRig(answer = (_) => status(204), options = {}) {
  const rig = portsRig(options)
  const began = rig.clock.now()
  const log: string[] = []
  rig.answer = (request) => {
    const { method, url, mode = '' } = request
    log.push(`${rig.clock.now() - began} ${method} ${url.replace('http://localhost', '')} ${mode}`.trim())
    return answer(request)
  }
  const tab = rig.open()
  /** The requests that follow from `action` within `durationMs`. */
  async function requestsOf(action: () => unknown, durationMs = 0) {
    log.length = 0
    await action()
    await rig.elapse(durationMs)
    return [...log]
  }
  return { rig, ...tab, requestsOf, began }
}
const timesOf = (log: string[], request: string) =>
  log.filter((line) => line.endsWith(request)).map((line) => Number.parseInt(line, 10))

test('only a write that cannot be repeated needs a probe, and a success stands for one for a second', async () => {
  const { rig, send, requestsOf } = linkRig()
  expect(await requestsOf(() => send('PUT', '/a'))).toEqual(['0 PUT /a'])
  expect(await requestsOf(() => send('POST', '/a'))).toEqual(['0 POST /a'])
  expect(await requestsOf(() => send('POST', '/b'))).toEqual(['0 HEAD /b', '0 POST /b'])
  await rig.elapse(999)
  expect(await requestsOf(() => send('POST', '/b'))).toEqual(['999 POST /b'])
  await rig.elapse(999)
  expect(await requestsOf(() => send('POST', '/a'))).toEqual(['1998 POST /a'])
  await rig.elapse(1000)
  expect(await requestsOf(() => send('POST', '/b'))).toEqual(['2998 HEAD /b', '2998 POST /b'])
  expect(await requestsOf(() => send('POST', '/a'))).toEqual(['2998 HEAD /a', '2998 POST /a'])
})

test.each([
  ['a refusal', () => status(422)],
  ['a page', () => webPage()],
  [
    'a redirect',
    () => Object.defineProperties(status(201), { redirected: { value: true }, url: { value: OTHER } }),
  ],
])('after %s, the next such write needs a probe again', async (_, odd) => {
  const { send, requestsOf } = linkRig(({ url }) => (url.endsWith('odd') ? odd() : status(204)))
  await requestsOf(() => send('POST', '/a'))
  await requestsOf(() => send('PUT', '/odd', 1, { acceptPage: true }))
  expect(await requestsOf(() => send('POST', '/a'))).toEqual(['0 HEAD /a', '0 POST /a'])
})

test('the probe URL speaks for its whole origin, and for no other', async () => {
  const { send, requestsOf } = linkRig(undefined, { probe: '/health' })
  expect(await requestsOf(() => send('POST', '/a'))).toEqual(['0 HEAD /health', '0 POST /a'])
  expect(await requestsOf(() => send('POST', '/b'))).toEqual(['0 POST /b'])
  expect(await requestsOf(() => send('POST', `${OTHER}/a`))).toEqual([
    `0 HEAD ${OTHER}/a`,
    `0 POST ${OTHER}/a`,
  ])
})

test('a browser that says "offline" is asked by a probe, and not believed', async () => {
  const { rig, outbox, tab, send, requestsOf } = linkRig()
  await requestsOf(() => send('PUT', '/a'))
  tab.listener.hint('offline')
  expect(outbox.status.link).toBe('offline')
  expect(await requestsOf(() => send('PUT', '/a'))).toEqual(['0 HEAD /a', '0 PUT /a'])
  expect(await requestsOf(() => send('PUT', '/a'))).toEqual(['0 PUT /a'])
  tab.listener.hint('online')
  await rig.elapse()
  expect(outbox.status.link).toBe('unknown')
  expect(await requestsOf(() => send('PUT', '/a'))).toEqual(['0 HEAD /a', '0 PUT /a'])
})

describe('a server that is down', () => {
  const probed = { probe: '/health' }

  test.each([
    [{}, {}, [0, 1000, 3000, 7000, 15_000, 31_000, 51_000]],
    [{ maxMs: 16_000, initialMs: 16_000 }, {}, [0, 16_000, 32_000, 48_000]],
    [{}, { 'retry-after': '17' }, [0, 17_000, 34_000, 51_000]],
    [{}, { 'retry-after': '900' }, [0, 20_000, 40_000]],
  ])('with the backoff %j and the headers %j is asked at %j', async (backoff, headers, times) => {
    const { send, requestsOf } = linkRig(() => status(503, headers), { ...probed, backoff })
    expect(timesOf(await requestsOf(() => send('POST', '/a'), 55_000), '/health')).toEqual(times)
  })

  test('is a problem from its sixth probe, until it is back, and then the count begins anew', async () => {
    let code = 502
    const { rig, outbox, send, requestsOf } = linkRig(() => status(code), probed)
    await requestsOf(() => send('POST', '/a'), 30_999)
    expect(outbox.status).toMatchObject({ link: 'offline', problem: undefined })
    await rig.elapse(1)
    expect(outbox.status.problem).toContain('got 502')
    code = 204
    await rig.elapse(25_000)
    expect(outbox.status).toMatchObject({ link: 'online', problem: undefined, pending: 0 })
    code = 502
    expect(timesOf(await requestsOf(() => send('POST', '/a'), 1000), '/health')).toEqual([56_000, 57_000])
  })

  test.each([
    ['flush', ({ outbox }) => outbox.flush()],
    ['resume', ({ outbox }) => outbox.resume()],
    ['the page’s return', ({ tab }) => tab.listener.hint('visible')],
    ['the browser’s "online"', ({ tab }) => tab.listener.hint('online')],
  ])('is asked at once after %s', async (_, hurry) => {
    const link = linkRig(cut, probed)
    await link.requestsOf(() => link.send('POST', '/a'), 500)
    expect(link.outbox.status.problem).toBeUndefined()
    expect((await link.requestsOf(() => hurry(link)))[0]).toBe('500 HEAD /health')
  })

  test('is not asked again once the outbox has closed', async () => {
    const { outbox, send, requestsOf } = linkRig(cut, probed)
    await requestsOf(() => send('POST', '/a'))
    expect(await requestsOf(() => outbox.close(), MINUTE)).toEqual([])
  })

  test('shows after a read that got no reply, with nothing to send', async () => {
    const { outbox, requestsOf } = linkRig(cut, probed)
    await requestsOf(() => readEntity(outbox, { entityId: 'a', url: '/a' }))
    expect(outbox.status.link).toBe('offline')
  })

  test('lets its writes go as soon as a read gets through', async () => {
    let answer = cut
    const { outbox, send, requestsOf } = linkRig(() => answer(), probed)
    await requestsOf(() => send('POST', '/a'), 500)
    answer = () => json({})
    expect(await requestsOf(() => readEntity(outbox, { entityId: 'b', url: '/b' }))).toContain('500 POST /a')
  })
})

describe('one URL that is down', () => {
  const downAt =
    (path: string, headers = {}) =>
    ({ url }) =>
      status(url.endsWith(path) ? 503 : 204, headers)

  test('fails only its own write, since the origin answers', async () => {
    const { outbox, send, requestsOf } = linkRig(downAt('/a'))
    expect(await requestsOf(() => send('POST', '/a'))).toEqual(['0 HEAD /a', '0 HEAD /', '0 HEAD /a'])
    expect(outbox.status.link).toBe('online')
    expect(await outbox.list()).toMatchObject([{ retryCount: 1, mayHaveBeenSent: false }])
    expect(await requestsOf(() => {}, 1000)).toEqual(['1000 HEAD /a', '1000 HEAD /'])
  })

  test('is left alone for as long as its probe’s answer asks', async () => {
    const { send, requestsOf } = linkRig(downAt('/a', { 'retry-after': '30' }))
    await requestsOf(() => send('POST', '/a'))
    expect(timesOf(await requestsOf(() => {}, 30_000), '/a')).toEqual([30_000])
  })

  test('and hangs holds up other writes for a second, and times out after ten', async () => {
    const { rig, send, requestsOf, listed } = linkRig(({ url }) =>
      url.endsWith('/a') ? later().promise : status(204),
    )
    const id = await send('POST', '/a')
    await rig.elapse()
    expect(await requestsOf(() => send('PUT', '/b'), 9999)).toEqual(['1000 HEAD /', '1000 PUT /b'])
    // The link was not known to be up when the first left, so the URL gets a second chance.
    expect(await requestsOf(() => {}, 10_001)).toEqual(['10000 HEAD /', '10000 HEAD /a'])
    expect((await listed(id)).lastError).toContain('Timed out after 10000 ms')
  })
})

test('another origin that refuses CORS is asked without it, but not after a time-out', async () => {
  const { send, requestsOf } = linkRig((request) => (isRead(request) && !request.mode ? cut() : status(204)))
  const url = `${OTHER}/a`
  expect(await requestsOf(() => send('POST', url))).toEqual([
    `0 HEAD ${url}`,
    `0 HEAD ${url} no-cors`,
    `0 POST ${url}`,
  ])
  const hanging = linkRig(() => later().promise)
  expect((await hanging.requestsOf(() => hanging.send('POST', url), 30_000)).join()).not.toContain('no-cors')
  const own = linkRig(cut)
  expect((await own.requestsOf(() => own.send('POST', '/a'))).join()).not.toContain('no-cors')
})

describe('credentials', () => {
  test('go to listed origins alone, and the hook is not even asked for others', async () => {
    const asked = []
    const { rig, send, requestsOf } = linkRig(undefined, {
      user: 'ann',
      headers: (context) => asked.push(context) && { authorization: 'a' },
    })
    await requestsOf(() => send('PUT', `${OTHER}/a`))
    expect(asked).toEqual([])
    await requestsOf(() => send('PUT', '/a'))
    expect(asked).toEqual([{ user: 'ann' }])
    expect(
      rig
        .writes()
        .map(({ headers }) => [headers.authorization, headers['holdpost-user']])
        .join(),
    ).toBe(',,a,')
  })

  test('are not needed to prove the user at an origin that gets none', async () => {
    const { outbox, send, requestsOf } = linkRig(undefined, { user: 'ann', headers: () => ({}) })
    expect(await requestsOf(() => send('PUT', `${OTHER}/a`))).toHaveLength(1)
    expect(outbox.status.problem).toBeUndefined()
  })

  test.each([
    [{ currentUser: () => 7 }, 'currentUser gave a number'],
    [{ headers: () => ({ 'a b': 'secret' }) }, 'The headers option failed: it must give'],
  ])('from %o hold the write back, and say why', async (options, words) => {
    const { outbox, send, requestsOf } = linkRig(undefined, { user: 'ann', ...options })
    expect(await requestsOf(() => send('PUT', '/a'))).toEqual([])
    expect(outbox.status).toMatchObject({ problem: expect.stringContaining(words), needsSignIn: false })
    expect(await outbox.list()).toMatchObject([
      { mayHaveBeenSent: false, lastFailure: { cause: 'app_error' } },
    ])
  })

  test('that come only after a close send nothing', async () => {
    const token = later()
    const { outbox, send, requestsOf } = linkRig(undefined, { headers: () => token.promise })
    await requestsOf(() => send('PUT', '/a'))
    expect(await requestsOf(() => outbox.close().then(() => token.give({})))).toEqual([])
  })

  test('that took long are not used under a pause that began meanwhile', async () => {
    const token = later()
    const { outbox, send, requestsOf } = linkRig(undefined, { headers: () => token.promise })
    await requestsOf(() => send('PUT', '/a'), 3000)
    await requestsOf(() => outbox.pause())
    expect(await requestsOf(() => token.give({}))).toEqual([])
    expect(await outbox.list()).toMatchObject([{ mayHaveBeenSent: false, retryCount: 0 }])
  })
})

describe('who opened last', () => {
  const as = (user: string) => ({ user, headers: () => ({ authorization: user }) })
  const activeIn = (rig) => rig.records('meta', 'holdpost-user/test')[0]?.user

  test('is forgotten by that user’s destroy(), and by no other’s', async () => {
    const rig = portsRig()
    const ann = rig.open(as('ann'))
    await rig.elapse()
    const bob = rig.open(as('bob'))
    await rig.elapse()
    await ann.outbox.destroy()
    expect(activeIn(rig)).toBe('bob')
    await bob.outbox.destroy()
    expect(activeIn(rig)).toBe('')
  })

  test('is not changed by an outbox without accounts, or by a worker', async () => {
    const rig = portsRig()
    const ann = rig.open(as('ann'))
    await rig.elapse()
    const [nobody, worker] = [rig.open(), rig.open(as('bob'), 'follower')]
    await worker.send('PUT', '/bob')
    await rig.elapse()
    expect([activeIn(rig), rig.writes()]).toEqual(['ann', []])
    expect([ann, nobody, worker].map(({ outbox }) => outbox.status.needsSignIn)).toEqual([false, false, true])
    rig.open(as('bob'))
    await rig.elapse()
    expect(rig.writes()).toMatchObject([{ headers: { authorization: 'bob' } }])
    expect([ann, nobody, worker].map(({ outbox }) => outbox.status.needsSignIn)).toEqual([true, false, false])
  })

  test('stops an earlier user’s tab that never heard of it', async () => {
    const rig = portsRig()
    const ann = rig.open(as('ann'))
    await rig.elapse()
    rig.losesMessages = true
    rig.open(as('bob'))
    await rig.elapse()
    await ann.send('PUT', '/ann')
    await rig.elapse(MINUTE)
    expect([rig.writes(), ann.outbox.status.needsSignIn]).toEqual([[], true])
  })

  test('is overruled in every tab by currentUser, until resume() in any', async () => {
    let current = 'bob'
    const rig = portsRig({ user: 'ann', currentUser: () => current })
    const tabs = [rig.open(), rig.open()]
    await tabs[0].send('PUT', '/a')
    await rig.elapse()
    expect(tabs.map(({ outbox }) => outbox.status.needsSignIn)).toEqual([true, true])
    current = 'ann'
    tabs[1].outbox.resume()
    await rig.elapse()
    expect([rig.writes().length, ...tabs.map(({ outbox }) => outbox.status.needsSignIn)]).toEqual([
      1,
      false,
      false,
    ])
  })
})

test('a write is refused if one of its credentials would not be given again, though another would', async () => {
  const { send, requestsOf } = linkRig(undefined, { headers: () => ({ authorization: 'a' }) })
  await requestsOf(() => send('PUT', '/a', 1, { headers: { authorization: 'a' } }))
  const headers = { authorization: 'a', 'x-api-key': 'b' }
  await expect(send('PUT', '/a', 1, { headers })).rejects.toThrow('The x-api-key header')
})

test.each([
  ['visible', 1],
  ['online', 0],
])('after another user’s opening, the hint "%s" lets currentUser confirm %i writes', async (hint, count) => {
  const { rig, send, tab } = linkRig(undefined, { user: 'ann', currentUser: () => 'ann' })
  await rig.elapse()
  rig.open({ user: 'bob' })
  await rig.elapse()
  await send('PUT', '/a')
  tab.listener.hint(hint)
  await rig.elapse()
  expect(rig.writes()).toHaveLength(count)
})

test('a record of who opened last follows the openings that its writer hears, and the others are told', async () => {
  const rig = portsRig({ headers: () => ({ authorization: 'a' }) })
  const ann = rig.open({ user: 'ann' })
  await rig.elapse()
  rig.losesMessages = true
  const bob = rig.open({ user: 'bob' })
  await ann.send('PUT', '/a')
  await rig.elapse()
  rig.losesMessages = false
  expect(rig.writes()).toEqual([])
  // A tab of Ann's has opened, and died before it could store that.
  bob.tab.listener.message({ opened: true, user: 'ann' })
  await rig.elapse()
  expect([rig.writes().length, ann.outbox.status.needsSignIn]).toEqual([1, false])
})
