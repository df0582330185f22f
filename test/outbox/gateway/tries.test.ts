import { describe, expect, test } from 'vitest'
import { MemoryGatewayDatabase } from '../../gateway/memory-store.js'
import { webPage } from '../memory-rig.js'
import { gatewayRig, losesReply, losesRequest, repeats, runsThenSays, says } from './rig.js'

const HOUR = 3_600_000

describe('only a result raises the try', () => {
  test.each([
    ['a lost request', [losesRequest], [1, 1]],
    ['a lost reply', [losesReply], [1, 1]],
    ['a copy that the browser made', [repeats], [1]],
    ["a front proxy's 502", [runsThenSays(502)], [1, 1]],
    ["a front proxy's 429 after a lost reply", [losesReply, says(429)], [1, 1, 1]],
    ["a front proxy's page", [async (pass) => (await pass()) && webPage()], [1, 1]],
  ])('a POST takes effect once after %s', async (_, link, tries) => {
    const { world, send, elapse, fate, effects } = gatewayRig()
    world.link = link
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect([await fate(id), effects.length, world.tries]).toEqual(['committed', 1, tries])
  })

  test('a 429 from the app ends the doubt of its try, and the next try runs', async () => {
    const { world, send, elapse, fate, effects } = gatewayRig()
    Object.assign(world, { link: [losesReply], app: [says(429)] })
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect([await fate(id), effects.length, world.tries]).toEqual(['committed', 1, [1, 1, 2]])
  })

  test('a refusal that comes after a lost reply is a plain refusal', async () => {
    const { world, send, elapse, outbox } = gatewayRig()
    Object.assign(world, { link: [losesReply], app: [says(422)] })
    await send('POST', '/jobs', 1)
    await elapse()
    expect((await outbox.list())[0].review).toMatchObject({ reason: 'rejected', inDoubt: false })
  })

  test('a front proxy’s refusal says nothing of a try that has left before', async () => {
    const { world, send, elapse, fate } = gatewayRig()
    world.link = [runsThenSays(429), says(400), says(400)]
    const again = await send('POST', '/jobs', 1)
    await elapse()
    const first = await send('POST', '/jobs', 2, { entityId: 'other' })
    await elapse()
    expect([await fate(again), await fate(first)]).toEqual(['outcome_unknown', 'rejected'])
  })

  test('an app that is down holds the write, which then runs once', async () => {
    const { world, send, elapse, fate, effects } = gatewayRig()
    world.link = [
      (pass) => {
        world.isAppDown = true
        return pass()
      },
    ]
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect(await fate(id)).toBe('waiting')
    world.isAppDown = false
    await elapse()
    expect([await fate(id), effects.length, world.tries]).toEqual(['committed', 1, [1, 1]])
  })

  test('a stuck write that a person edits keeps its key, and so its try', async () => {
    const { world, send, elapse, fate, outbox } = gatewayRig()
    world.app = Array(99).fill(says(429))
    const id = await send('POST', '/jobs', 1)
    await elapse(400_000)
    world.app = []
    const next = world.tries.length + 1
    const { operationId } = await outbox.resolve(id, { body: 2 })
    await elapse()
    expect([await fate(operationId), world.tries.at(-1)]).toEqual(['committed', next])
  })
})

describe('a result is judged as on a plain server', () => {
  test.each([
    ['a 500 after the commit', runsThenSays(500)],
    ['a 503', says(503)],
    ['a page', () => webPage()],
    ['a redirect', says(303, { location: '/jobs/1' })],
    ['an answer that broke off', losesReply],
  ])('a POST is asked about after %s, and not forwarded again', async (_, step) => {
    const { world, send, elapse, fate } = gatewayRig()
    world.app = [step]
    const id = await send('POST', '/jobs', 1)
    await elapse(HOUR)
    expect([await fate(id), world.forwarded.length]).toEqual(['outcome_unknown', 1])
  })

  test.each([
    ['PATCH', '/jobs/7', {}, 1],
    ['PUT', '/jobs/7', {}, 2],
    ['DELETE', '/jobs/7', {}, 2],
    ['POST', '/jobs', { confirm: () => true }, 1],
    ['POST', '/jobs', { idempotencyWindowMs: HOUR }, 2],
  ])(
    'a 500 after the commit of a %s to %s with %o needs no review',
    async (method, url, options, forwards) => {
      const { world, send, elapse, fate, records } = gatewayRig(options)
      records.set('/jobs/7', { body: '{"a":1}', revision: 1 })
      world.app = [runsThenSays(500)]
      const id = await send(method, url, method === 'DELETE' ? undefined : { a: 2 })
      await elapse()
      expect([await fate(id), world.forwarded.length]).toEqual(['committed', forwards])
    },
  )

  test('a later refusal does not end the doubt of an earlier 500', async () => {
    const { world, send, elapse, fate } = gatewayRig()
    Object.assign(world, { app: [says(500), says(422)], link: [(pass) => pass(), losesReply] })
    const id = await send('PUT', '/jobs/7', 1)
    await elapse()
    expect([await fate(id), world.tries]).toEqual(['outcome_unknown', [1, 2, 2]])
  })

  test.each([
    [302, '/thanks', 'committed'],
    [302, '/login?next=/jobs', 'outcome_unknown'],
    [307, '/elsewhere', 'outcome_unknown'],
  ])('with acceptPage, a %i to %s ends as %s', async (status, location, expected) => {
    const { world, send, elapse, fate } = gatewayRig()
    world.app = [says(status, { location })]
    const id = await send('POST', '/jobs', 1, { acceptPage: true })
    await elapse()
    expect(await fate(id)).toBe(expected)
  })

  test('a caller gets the app’s 500, and the page that its 303 leads to', async () => {
    const { world, outbox, records } = gatewayRig()
    records.set('/jobs/7', { body: '{"id":7}', revision: 1 })
    world.app = [() => new Response('Broken', { status: 500 }), says(303, { location: '/jobs/7' })]
    const post = () => outbox.fetch('/jobs', { method: 'POST', body: 'a' })
    const failed = await post()
    expect([failed.status, await failed.text()]).toEqual([500, 'Broken'])
    const led = await post()
    expect([led.status, led.url, await led.json()]).toEqual([200, 'http://localhost/jobs/7', { id: 7 }])
  })

  test('classify judges the app’s answers, and never the gateway’s or a proxy’s', async () => {
    const { world, send, elapse, fate } = gatewayRig({
      classify: ({ status }) => (status >= 500 ? 'retry' : undefined),
    })
    world.app = [says(500), losesReply]
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect([await fate(id), world.tries]).toEqual(['outcome_unknown', [1, 2]])
  })

  test('an outage that lets the look-up through sends few of a backlog to review', async () => {
    const { world, backlog, elapse, outbox, effects } = gatewayRig()
    world.app = Array(999).fill(says(503))
    await backlog(200)
    await elapse(5000)
    world.app = []
    await elapse(HOUR)
    expect(outbox.status.needsReview).toBeLessThanOrEqual(4)
    expect(effects.length).toBe(200 - outbox.status.needsReview)
  })
})

describe('the session', () => {
  test('a lapse in the middle of a batch holds the rest for a sign-in', async () => {
    const { world, backlog, elapse, outbox, effects } = gatewayRig()
    const lapse = () => {
      world.user = undefined
      return says(403)()
    }
    world.app = [(pass) => pass(), lapse]
    await backlog(5)
    await elapse()
    expect(outbox.status).toMatchObject({ needsSignIn: true, needsReview: 0, pending: 4 })
    world.user = 'ann'
    outbox.resume()
    await elapse()
    expect([outbox.status.pending, effects.length]).toEqual([0, 5])
  })

  test.each([401, 403])('a replayed %i says nothing of the session that lives now', async (status) => {
    const { world, send, elapse, fate } = gatewayRig()
    Object.assign(world, { link: [losesReply], app: [says(status)] })
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect([await fate(id), world.tries]).toEqual(['committed', [1, 1, 2]])
  })

  test('a write that meets a second lapse waits again', async () => {
    const { world, send, elapse, fate, outbox } = gatewayRig()
    world.user = undefined
    const id = await send('POST', '/jobs', 1)
    await elapse()
    world.user = 'ann'
    const lapseAfter = async (pass) => {
      const answer = await pass()
      world.user = undefined
      return answer
    }
    world.link = [lapseAfter]
    await send('PUT', '/jobs/7', 1)
    await elapse()
    expect([await fate(id), outbox.status.needsSignIn]).toEqual(['waiting', true])
  })

  test('a 403 is checked with the app, and not with the gateway, whose manifest has grown old meanwhile', async () => {
    const { world, device, send, elapse, fate, outbox } = gatewayRig({ probe: '/me', timeoutMs: 600_000 })
    const lapse = () => {
      world.user = undefined
      return says(403)()
    }
    world.app = [lapse]
    world.link = [
      async (pass) => {
        const answer = await pass()
        await new Promise<void>((resolve) => device.clock.after(400_000, resolve))
        return answer
      },
    ]
    const id = await send('POST', '/jobs', 1)
    await elapse(401_000)
    expect([await fate(id), outbox.status.needsSignIn]).toEqual(['waiting', true])
  })

  test('another user’s cookie sends nothing', async () => {
    const { world, send, elapse, fate } = gatewayRig()
    world.user = 'bob'
    const id = await send('POST', '/jobs', 1)
    await elapse()
    expect([await fate(id), world.forwarded]).toEqual(['waiting', []])
  })

  test('a write whose first 404 does not count goes again before the others', async () => {
    const { world, send, elapse, outbox } = gatewayRig({ concurrency: 1 })
    outbox.pause()
    for (const id of [1, 2]) await send('DELETE', `/jobs/${id}`)
    outbox.resume()
    await elapse()
    expect(world.forwarded.join(' ').replaceAll('DELETE /jobs/', '')).toBe('1 1 2 2')
  })

  test('a 404 must come from two tries', async () => {
    const { world, send, elapse, fate, records } = gatewayRig()
    records.set('/jobs/7', { body: '1', revision: 1 })
    world.app = [says(404)]
    const [there, gone] = [await send('DELETE', '/jobs/7'), await send('DELETE', '/jobs/8')]
    await elapse()
    expect([await fate(there), await fate(gone)]).toEqual(['committed', 'superseded'])
  })
})

describe('a cancel', () => {
  test.each([
    ['a lost request', { link: [losesRequest] }, 'cancelled'],
    ['a lost reply', { link: [losesReply] }, 'too_late'],
    ['a 429', { app: [says(429)] }, 'cancelled'],
    ['a lost 429', { app: [says(429)], link: [losesReply] }, 'cancelled'],
    ['a lost 500', { app: [says(500)], link: [losesReply] }, 'unknown'],
  ])('after %s', async (_, script, expected) => {
    const { world, send, elapse, outbox } = gatewayRig()
    Object.assign(world, script)
    const id = await send('POST', '/jobs', 1)
    await elapse(0)
    expect(await outbox.cancel(id)).toBe(expected)
    await elapse()
    expect(world.forwarded.length).toBeLessThan(2)
  })

  test('after a 500 and then a 429 is unknown', async () => {
    const { world, send, elapse, outbox } = gatewayRig()
    world.app = [runsThenSays(500), says(429, { 'retry-after': '600' })]
    const id = await send('PUT', '/jobs/7', 1)
    await elapse()
    expect([world.tries, await outbox.cancel(id)]).toEqual([[1, 2], 'unknown'])
  })
})

describe('a gateway that has changed', () => {
  const thenRestart = (rig, change) => async (pass) => {
    await pass()
    Object.assign(rig.world, change)
    rig.restart()
    return losesRequest()
  }

  test('another store never runs a try that the first may have run', async () => {
    const rig = gatewayRig()
    rig.world.link = [thenRestart(rig, { database: new MemoryGatewayDatabase('other') })]
    const id = await rig.send('POST', '/jobs', 1)
    await rig.elapse()
    const next = await rig.send('POST', '/jobs', 2, { entityId: 'next' })
    await rig.elapse()
    expect([await rig.fate(id), await rig.fate(next), rig.effects.length]).toEqual([
      'outcome_unknown',
      'committed',
      2,
    ])
  })

  test('once the new store is known, the old one’s tries ask for no further manifest', async () => {
    const rig = gatewayRig()
    const routes = rig.world.routes.map((route) => ({ ...route, batch: false }))
    rig.world.link = [thenRestart(rig, { database: new MemoryGatewayDatabase('other'), routes })]
    await rig.backlog(9)
    await rig.elapse()
    expect([rig.outbox.status.needsReview, rig.effects.length, rig.world.manifests]).toEqual([9, 9, 2])
  })

  test('a try stays with its store, though the only answer that came said "not now"', async () => {
    const rig = gatewayRig()
    const copyRuns = thenRestart(rig, { database: new MemoryGatewayDatabase('other') })
    rig.world.link = [(pass) => copyRuns(pass).catch(says(429))]
    const id = await rig.send('POST', '/jobs', 1)
    await rig.elapse()
    expect([await rig.fate(id), rig.effects.length]).toEqual(['outcome_unknown', 1])
  })

  test('a route that has left the list still gives its try’s result', async () => {
    const rig = gatewayRig()
    rig.world.link = [thenRestart(rig, { routes: [] })]
    const id = await rig.send('POST', '/jobs', 1)
    await rig.elapse()
    expect([await rig.fate(id), rig.effects.length]).toEqual(['committed', 1])
  })

  test('a try that such a route never got is still forwarded once', async () => {
    const rig = gatewayRig()
    rig.world.link = [() => thenRestart(rig, { routes: [] })(() => {})]
    const id = await rig.send('POST', '/jobs', 1)
    await rig.elapse()
    expect([await rig.fate(id), rig.world.tries]).toEqual(['committed', [1, 1]])
  })

  test("a route still gets tries after a front proxy's page and a read that settles the write", async () => {
    const { world, send, elapse, fate } = gatewayRig()
    Object.assign(world, { app: [runsThenSays(500)], link: [(pass) => pass(), () => webPage()] })
    const id = await send('PUT', '/jobs/1', { done: true })
    await elapse()
    await send('PUT', '/jobs/1', { done: false })
    await elapse()
    expect([await fate(id), world.tries]).toEqual(['committed', [1, 2, 1]])
  })

  test('a backlog of such tries sets no slower pace', async () => {
    const rig = gatewayRig()
    rig.world.link = [() => thenRestart(rig, { routes: [] })(() => {})]
    await rig.backlog(30)
    await rig.elapse(10_000)
    expect(rig.effects.length).toBe(30)
  })

  test('a route that passes the gateway by counts as plain after its first success', async () => {
    const { world, send, elapse, fate, effects } = gatewayRig()
    Object.assign(world, { isBypassed: true, link: [(pass) => pass(), losesReply] })
    await send('POST', '/jobs', 1)
    await elapse()
    const id = await send('POST', '/jobs', 2)
    await elapse()
    expect([await fate(id), effects.length]).toEqual(['outcome_unknown', 2])
  })
})

test.each([
  ['nothing but the status judges', {}, [[1, 1, 1, 1]]],
  [
    'classify judges',
    { classify: () => undefined },
    [
      [1, 1],
      [1, 1],
    ],
  ],
  [
    'revisionOf gives the revision',
    { revisionOf: () => undefined },
    [
      [1, 1],
      [1, 1],
    ],
  ],
])('the batches of two lanes of two writes, where %s', async (_, options, tries) => {
  const { world, send, elapse, outbox } = gatewayRig(options)
  outbox.pause()
  for (const id of [1, 2, 1, 2]) await send('PUT', `/jobs/${id}`, id)
  outbox.resume()
  await elapse()
  expect(world.tries).toEqual(tries)
})

describe('with a cookie as the only sign of the user', () => {
  test.each([
    ['a PATCH is read back', 'PATCH', '/jobs/1', undefined],
    ['a POST is confirmed', 'POST', '/jobs', () => true],
  ])('%s after a 500, once the gateway has seen that user', async (_, method, url, confirm) => {
    const { world, send, elapse, fate, outbox, records } = gatewayRig({ currentUser: undefined, confirm })
    records.set('/jobs/1', { body: '{"done":false}', revision: 1 })
    world.app = [
      (pass) => {
        world.user = 'bob'
        return runsThenSays(500)(pass)
      },
    ]
    const id = await send(method, url, { done: true })
    await elapse()
    expect([await fate(id), outbox.status.needsSignIn]).toEqual(['waiting', true])
    world.user = 'ann'
    outbox.resume()
    await elapse()
    expect([await fate(id), world.forwarded.length]).toEqual(['committed', 1])
  })
})

test('the gateway’s answer to a cancel does not end the slow pace of an app that fails', async () => {
  const { world, outbox, send, elapse, fate } = gatewayRig({ timeoutMs: 2 * HOUR })
  const afterCancel = () => world.tries.slice(world.tries.indexOf('cancel 1') + 1)
  const failsThenHangs = (pass, { method }) => {
    if (method === 'POST') return pass()
    return world.tries.includes('cancel 1') ? new Promise<Response>(() => {}) : says(502)()
  }
  world.link = Array(99).fill(failsThenHangs)
  const ids = []
  // Bodies of bytes share no batch.
  for (const job of 'abcd') ids.push(await send('PUT', `/jobs/${job}`, new Uint8Array([255])))
  await elapse()
  void outbox.cancel(ids[0])
  await elapse(HOUR / 4)
  expect([await fate(ids[0]), afterCancel()]).toEqual(['cancelled', [1]])
})

test.each(['PUT', 'DELETE'])(
  'a %s outlasts a proxy that gives 404 twice, though each probe got through',
  async (method) => {
    const { world, send, elapse, fate } = gatewayRig()
    await send('PUT', '/jobs/1', {})
    await elapse()
    world.link = [says(404), says(404)]
    const id = await send(method, '/jobs/1')
    await elapse()
    expect([await fate(id), world.forwarded.length]).toEqual(['committed', 2])
  },
)
