/** The server's small parts that count bytes, values, turns and transactions. */
import { describe, expect, test } from 'vitest'
import { BodyMeter } from '../../src/server/core/body.js'
import { BodyMemory } from '../../src/server/core/body-memory.js'
import { findFault, StoreError } from '../../src/server/core/faults.js'
import { DepthGuard } from '../../src/server/core/json.js'
import { NestedTransactions, readControl } from '../../src/server/core/nested-transactions.js'
import { inheritedHeaders } from '../../src/server/core/router.js'
import { pendingMigrations } from '../../src/server/core/schema.js'
import { UserQueues } from '../../src/server/core/user-queues.js'

const KIB = 1024

test.each([
  ['one body, whatever its size', [], ['ann', 9000], true],
  ['up to the total', [['bob', 300]], ['ann', 100], true],
  ['nothing past it', [['bob', 300]], ['ann', 101], false],
  ['half for one user', [['ann', 100]], ['ann', 100], true],
  ['no more than half', [['ann', 100]], ['ann', 101], false],
  ['a user’s first body past half', [['bob', 100]], ['ann', 300], true],
  ['small bodies beside a full room', [['bob', 400]], ['ann', 64], true],
  ['a quarter for small bodies', [['bob', 64]], ['ann', 36], true],
  ['no more than a quarter', [['bob', 64]], ['ann', 37], false],
])('400 KiB of memory take %s', (_, held, [user, size], fits) => {
  const memory = new BodyMemory(400 * KIB)
  for (const [holder, kib] of held) memory.reserveFor(holder).change(kib * KIB)
  const reservation = memory.reserveFor(user)
  const grow = () => [1, size * KIB - 2, 1].forEach(reservation.change)
  if (fits) expect(grow).not.toThrow()
  else expect(grow).toThrow('as many request bodies')
})

test('memory that is given back is free, for that user too', () => {
  const memory = new BodyMemory(400 * KIB)
  memory.reserveFor('bob').change(100 * KIB)
  const first = memory.reserveFor('ann')
  first.change(300 * KIB)
  first.change(-300 * KIB)
  expect(() => memory.reserveFor('ann').change(300 * KIB)).not.toThrow()
})

describe('a body’s meter', () => {
  function meterOf(headers = {}) {
    const reservation = { held: 0, change: (bytes: number) => (reservation.held += bytes) }
    const meter = new BodyMeter(
      { bytes: 20, jsonDepth: 2, jsonValues: 4 },
      (name) => headers[name],
      reservation,
    )
    return { meter, held: () => reservation.held }
  }
  const chunks = (...texts: string[]) => texts.map((text) => Buffer.from(text))

  test('reserves the declared size, then 64 bytes for each value, until it is released', async () => {
    const { meter, held } = meterOf({ 'content-length': '9', 'content-type': 'application/json' })
    expect(held()).toBe(9)
    expect(`${await meter.collect(chunks('[1,', '2]'))}`).toBe('[1,2]')
    meter.parseAsJson(Buffer.from('[1]'))
    expect(held()).toBe(9 + 128)
    meter.release()
    meter.release()
    meter.countParsed([1, 2, 3])
    expect(held()).toBe(0)
    expect(() => meterOf({ 'content-length': '21' })).toThrow('over the limit of 20')
  })

  test.each([
    [{ a: 'abc', b: [null, new Uint8Array(5)] }, 8 + 4 * 64],
    [7, 0],
  ])('counts %o, which a framework has parsed, as %i', (body, bytes) => {
    const { meter, held } = meterOf()
    meter.countParsed(body)
    expect(held()).toBe(bytes)
    expect(() => meter.countParsed([[[]]])).toThrow('nested deeper')
    expect(() => meter.countParsed([1, 2, 3, 4, 5])).toThrow('more than 4 values')
  })

  test('counts values in text only once it is read as JSON or as a form', async () => {
    const { meter, held } = meterOf()
    const bytes = await meter.collect(chunks('["&",2]'))
    meter.countFormFields(bytes)
    expect(held()).toBe(7)
    expect([meter.parseAsJson(bytes), held()]).toEqual([['&', 2], 7 + 128])
  })

  test('follows JSON wherever it is cut', () => {
    const text = '{"a\\"[":["\\\\",{}],"b":[[]]}'
    for (let at = 0; at <= text.length; at++) {
      const guard = new DepthGuard(3)
      for (const chunk of chunks(text.slice(0, at), '', text.slice(at))) guard.add(chunk)
      expect(guard.values).toBe(7)
    }
  })
})

test('a fault is found through eight causes, and never beneath the store’s own error', () => {
  const driver = Object.assign(new Error(), { fault: 'rule' })
  const wrapped = (times: number) => (times ? new Error('', { cause: wrapped(times - 1) }) : driver)
  const errors = [
    wrapped(7),
    wrapped(8),
    new StoreError('', driver),
    new StoreError('', 1, 'contention'),
    null,
  ]
  expect(errors.map((error) => findFault(error, ({ fault }) => fault)).join()).toBe('rule,,,contention,')
})

test.each([
  [' START TRANSACTION READ ONLY; ', { verb: 'begin', modes: ' read only' }],
  ['END', { verb: 'commit', modes: '' }],
  ['abort', { verb: 'rollback', modes: '' }],
  ['ROLLBACK TO a', undefined],
  ["SELECT 'a; commit'", undefined],
  ['CREATE TRIGGER a BEGIN SELECT 1; END', undefined],
  [['commit'], undefined],
])('%j is the control statement %j', (sql, control) => {
  expect(readControl(sql)).toEqual(control)
})

test.each(['SELECT 1; END', 'CREATE TRIGGER a BEGIN SELECT 1; END; COMMIT'])('%s is refused', (sql) => {
  expect(() => readControl(sql)).toThrow('on its own')
})

test.each([
  ['begin commit begin rollback', undefined],
  ['begin begin commit commit begin rollback', undefined],
  ['begin', 'was open'],
  ['begin begin rollback commit begin rollback', 'open at once'],
  ['begin commit commit', 'COMMIT on `tx` needs a BEGIN'],
])('a handler’s own "%s" fails with %s', (verbs, words) => {
  const nested = new NestedTransactions()
  const run = () => {
    for (const verb of verbs.split(' ')) nested.translate({ verb })
    nested.requireSettled()
  }
  if (words) expect(run).toThrow(words)
  else run()
  nested.reset()
  expect(() => nested.requireSettled()).not.toThrow()
})

test('users take turns, and work that cannot start holds up no other', () => {
  const [queues, started] = [new UserQueues(), []]
  for (const name of ['a1', 'a2', 'a3', 'b0', 'b1', 'c1'])
    queues.add(name[0], () => name !== 'b0' && started.push(name) > 0)
  queues.sendToBack('b')
  while (queues.startNext());
  expect([started.join(), queues.isEmpty]).toEqual(['a1,c1,b1,a2,a3', false])
  expect(new UserQueues().isEmpty).toBe(true)
})

test('an operation inherits no pseudo-header of HTTP/2', () => {
  expect(inheritedHeaders(Object.entries({ ':path': '/', cookie: 'a', te: 'b' }))).toEqual({ cookie: 'a' })
})

test('only the steps that a database lacks are pending', () => {
  const steps = [{ version: 1 }, { version: 2 }]
  expect([pendingMigrations(steps, 1, true), pendingMigrations(steps, 2, false)]).toEqual([[steps[1]], []])
  expect(() => pendingMigrations(steps, 1, false)).toThrow('needs 2')
  expect(() => pendingMigrations(steps, 3, true)).toThrow('knows 2')
})
