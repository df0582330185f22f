import { scryptSync } from 'node:crypto'
import { changeSecret, encryptWith } from 'holdpost/encryption'
import { describe, expect, test, vi } from 'vitest'
import { bytesOf, unseal } from '../../src/encryption/cipher.js'
import { later, status } from '../outbox/ports-rig.js'
import { DATABASE, encryptedRig, failure } from './rig.js'
import { KEY, newKey } from './stores.js'

/** A device that is offline, with one write in its queue. */
async function withWrite(secret: Uint8Array | string = KEY) {
  const rig = encryptedRig()
  rig.tabs.setOnline(false)
  const { outbox, send } = rig.openWith(() => secret)
  const operationId = await send('PUT', '/notes/1', { text: 'kept' })
  await outbox.close()
  const keyRow = () => rig.rows('extras').find(({ key }) => key[0] === 'data-key')
  return Object.assign(rig, {
    operationId,
    keyRow,
    contents: () => structuredClone(rig.databaseOf(DATABASE).tables),
  })
}

const bodiesIn = async (outbox) => (await outbox.list({ withBodies: true })).map(({ value }) => value)

describe('a wrong secret', () => {
  test.each([
    [newKey(), 'encrypted with another'],
    ['a passphrase', 'encrypted with a key of 32 bytes'],
  ])('is named, and changes and sends nothing', async (wrong, words) => {
    const rig = await withWrite()
    const before = rig.contents()
    rig.tabs.setOnline(true)
    const { outbox, send } = rig.openWith(() => wrong)
    await expect(send('PUT', '/notes/2')).rejects.toMatchObject(failure('wrong_secret', words))
    await expect(outbox.list()).rejects.toMatchObject(failure('wrong_secret'))
    await expect(changeSecret(outbox, newKey())).rejects.toMatchObject(failure('wrong_secret'))
    await rig.elapse(10_000)
    expect(outbox.status).toMatchObject({ ready: false, problem: expect.stringContaining(words) })
    await outbox.close()
    expect(rig.contents()).toEqual(before)
    expect(rig.requests).toEqual([])
  })

  test('is asked for again, and the right one then sends the queue', async () => {
    const rig = await withWrite()
    rig.tabs.setOnline(true)
    const second = later()
    const ask = vi.fn().mockReturnValueOnce(newKey()).mockReturnValue(second.promise)
    const { outbox } = rig.openWith(ask)
    await rig.eventually(() => expect(ask).toHaveBeenCalledTimes(2))
    expect(ask.mock.calls.map(([{ isNew, wasWrong }]) => [isNew, wasWrong])).toEqual([
      [false, false],
      [false, true],
    ])
    second.give(KEY)
    await rig.eventually(() => expect(rig.sent()).toEqual(['/notes/1']))
    expect(outbox.status.problem).toBeUndefined()
    expect(ask).toHaveBeenCalledTimes(2)
  })

  test('does not hide from the outbox that its opening may follow a sign-in', async () => {
    const rig = encryptedRig()
    rig.answer = () => status(401)
    const first = rig.open()
    await Promise.all([first.send('PUT', '/notes/1'), first.send('PUT', '/notes/2')])
    await rig.elapse(600_000)
    expect(first.outbox.status.needsSignIn).toBe(true)
    await first.outbox.close()
    rig.answer = () => status(204)
    const { outbox } = rig.openWith(vi.fn().mockReturnValueOnce(newKey()).mockReturnValue(KEY))
    await rig.elapse(100)
    expect(outbox.status).toMatchObject({ ready: true, pending: 0, needsSignIn: false })
  })
})

describe('the function', () => {
  test('may wait for the person, and calls wait with it in their order', async () => {
    const rig = encryptedRig()
    const typed = later()
    const ask = vi.fn(() => typed.promise)
    const { outbox, send } = rig.openWith(ask)
    const sending = Promise.all([1, 2, 3].map((n) => send('PUT', `/notes/${n}`, n, { entityId: 'one' })))
    await rig.elapse(3_600_000)
    expect(outbox.status).toMatchObject({ ready: false, problem: undefined })
    typed.give(KEY)
    await sending
    await rig.eventually(() => expect(rig.sent()).toEqual(['/notes/1', '/notes/2', '/notes/3']))
    expect(ask.mock.calls).toEqual([[expect.objectContaining({ isNew: true, wasWrong: false })]])
  })

  const locked = new Error('The keychain is locked')
  test.each([
    [
      'throws',
      () => {
        throw locked
      },
      { ...failure('no_secret', locked.message), cause: locked },
    ],
    ['rejects', () => Promise.reject(locked), failure('no_secret', locked.message)],
    ['gives null', () => null, failure('no_secret', 'gave nothing')],
    [
      'gives 16 bytes',
      () => new Uint8Array(16),
      failure('invalid_input', 'has 16 bytes, and a key must have 32'),
    ],
    ['gives 32 wider numbers', () => new Uint32Array(32), failure('invalid_input', 'has 128 bytes')],
    ['gives an empty string', () => '', failure('invalid_input', 'The passphrase is empty')],
    ['gives a number', () => 1234, failure('invalid_input', 'must be a passphrase, or 32 bytes')],
  ])('that %s stores nothing, and is asked again', async (_, bad, error) => {
    const rig = encryptedRig()
    let give = bad
    const { outbox, send } = rig.openWith(() => give())
    await expect(send('PUT', '/notes/1')).rejects.toMatchObject(error)
    await rig.eventually(() => expect(outbox.status.problem).toEqual(error.message))
    expect([...rig.rows('extras'), ...rig.rows('meta')]).toEqual([])
    give = () => KEY
    await send('PUT', '/notes/2')
    await rig.eventually(() => expect([rig.sent(), outbox.status.problem]).toEqual([['/notes/2'], undefined]))
  })

  test('may give the same key in any container', async () => {
    const rig = await withWrite()
    const padded = new Uint8Array([1, ...KEY, 1])
    for (const secret of [KEY.slice().buffer, Buffer.from(KEY), new DataView(padded.buffer, 1, 32)])
      expect(await bodiesIn(rig.openWith(() => secret).outbox)).toEqual([{ text: 'kept' }])
  })

  test('must be one', () => {
    expect(() => encryptWith('a passphrase' as never)).toThrow('encryptWith takes a function')
  })

  test('is not waited for by close()', async () => {
    const rig = await withWrite()
    const ask = vi.fn((_) => new Promise<never>(() => {}))
    const { outbox, send } = rig.openWith(ask)
    const refusal = send('PUT', '/notes/2').catch((error) => error)
    await rig.eventually(() => expect(ask).toHaveBeenCalled())
    await outbox.close()
    expect(await refusal).toMatchObject(failure('closed'))
    expect(ask.mock.calls.map(([{ signal }]) => signal.aborted)).toEqual([true])
  })
})

describe('destroy()', () => {
  test('asks for no secret, and a new one can then be chosen', async () => {
    const rig = await withWrite()
    const ask = vi.fn()
    await rig.openWith(ask).outbox.destroy()
    expect(ask).not.toHaveBeenCalled()
    expect(rig.databaseOf(DATABASE).tables.size).toBe(0)
    expect([...rig.notes.values()].filter(Boolean)).toEqual([])
    const { outbox } = rig.openWith(newKey)
    expect(await outbox.list()).toEqual([])
    expect(outbox.status.problem).toBeUndefined()
  })

  test('closes the tabs that have the secret, and those that wait for it', async () => {
    const rig = await withWrite()
    const others = [rig.open(), rig.openWith(() => new Promise(() => {}))]
    await others[0].outbox.list()
    await rig.openWith(newKey).outbox.destroy()
    for (const { outbox } of others)
      await rig.eventually(() => expect(outbox.status.problem).toContain('destroyed elsewhere'))
    expect(rig.rows('extras')).toEqual([])
  })
})

describe('the data key', () => {
  test('is the first that is stored, when tabs race', async () => {
    const rig = encryptedRig()
    rig.tabs.setOnline(false)
    const tabs = [rig.open(), rig.open(), rig.open()]
    await Promise.all(tabs.map(({ send }, at) => send('PUT', `/notes/${at}`, at)))
    for (const { outbox } of [...tabs, rig.open()]) {
      expect((await bodiesIn(outbox)).sort()).toEqual([0, 1, 2])
      expect(outbox.status.problem).toBeUndefined()
    }
  })

  test('refuses the loser of a race with another secret', async () => {
    const rig = encryptedRig()
    const secrets = [newKey(), newKey()]
    const results = await Promise.allSettled(
      secrets.map((secret) => rig.openWith(() => secret).outbox.list()),
    )
    expect(results).toMatchObject([{ value: [] }, { reason: failure('wrong_secret') }])
  })

  test.each(['an empty database', 'one that another tab has made again'])(
    'is not used for %s, after the storage was cleared',
    async (found) => {
      const rig = await withWrite()
      const { send, outbox } = rig.open()
      await outbox.list()
      // A frozen tab hears of nothing.
      rig.losesMessages = true
      rig.databaseOf(DATABASE).tables = new Map()
      if (found !== 'an empty database') await rig.open().send('PUT', '/notes/2', 'other')
      await send('PUT', '/notes/3', 'late')
      expect(await bodiesIn(rig.open().outbox)).toEqual(
        found === 'an empty database' ? ['late'] : ['other', 'late'],
      )
    },
  )

  test.each([
    ['is gone', (rig) => rig.databaseOf(DATABASE).tables.delete('extras'), 'storage_failed'],
    [
      'asks for endless hashing',
      (rig) => Object.assign(rig.keyRow().value, { scrypt: { N: 2 ** 17, r: 8, p: 9999 } }),
      'storage_failed',
    ],
    ['is of a later format', (rig) => rig.keyRow().value.format++, 'outdated'],
  ])('is not replaced when its record %s', async (_, damage, code) => {
    const rig = await withWrite()
    damage(rig)
    const before = rig.rows('operations')
    await expect(rig.open().outbox.list()).rejects.toMatchObject({ code })
    expect(rig.rows('operations')).toEqual(before)
  })
})

test('a passphrase is hashed by scrypt at OWASP’s cost, however it was typed or saved', async () => {
  const rig = await withWrite('Vie\u0323\u0302t \uff2eam')
  const { salt, id, wrapped } = rig.keyRow().value
  const cost = { N: 2 ** 17, r: 8, p: 1, maxmem: 2 ** 28 }
  const hashed = scryptSync('Vi\u1ec7t Nam', Buffer.from(salt, 'hex'), 32, cost)
  expect(unseal(hashed, wrapped, bytesOf([1, id]))).toHaveLength(32)
  expect(await bodiesIn(rig.openWith(() => '\ufeffVi\u1ec7t Nam\r\n').outbox)).toEqual([{ text: 'kept' }])
  await expect(rig.openWith(() => 'Viet Nam').outbox.list()).rejects.toMatchObject(failure('wrong_secret'))
})

describe('changeSecret', () => {
  test('rewrites one record, after which only the new secret opens, and open tabs go on', async () => {
    const rig = await withWrite()
    const [{ outbox }, other] = [rig.open(), rig.open()]
    await rig.elapse(100)
    const before = rig.contents()
    await changeSecret(outbox, 'a new passphrase')
    const after = rig.contents()
    expect(after.get('extras')).not.toEqual(before.get('extras'))
    for (const tables of [before, after]) tables.get('extras').delete('["data-key"]')
    expect(after).toEqual(before)
    await other.send('PUT', '/notes/2', 'later')
    await expect(rig.open().outbox.list()).rejects.toMatchObject(failure('wrong_secret', 'a passphrase'))
    expect(await bodiesIn(rig.openWith(() => 'a new passphrase').outbox)).toEqual([{ text: 'kept' }, 'later'])
  })

  test('keeps the old secret when the new one is unfit, the disk fails, or the outbox is closed', async () => {
    const rig = await withWrite()
    const { outbox } = rig.open()
    await expect(changeSecret(outbox, new Uint8Array(31))).rejects.toMatchObject(
      failure('invalid_input', '31 bytes'),
    )
    rig.onPut = (table) => {
      if (table === 'extras') throw new Error('The disk failed')
    }
    await expect(changeSecret(outbox, newKey())).rejects.toThrow('The disk failed')
    rig.onPut = () => {}
    await outbox.close()
    await expect(changeSecret(outbox, newKey())).rejects.toMatchObject(failure('closed'))
    expect(await bodiesIn(rig.open().outbox)).toHaveLength(1)
  })

  test('refuses a plain outbox', async () => {
    const refusal = changeSecret(encryptedRig().openPlain().outbox, KEY)
    await expect(refusal).rejects.toMatchObject(failure('invalid_input', 'no encryption option'))
  })
})

test('a tab that waits for the secret hears nothing of another’s work', async () => {
  const rig = encryptedRig()
  const open = rig.open()
  const secret = later()
  const { outbox: locked } = rig.openWith(() => secret.promise)
  const heard = []
  locked.subscribe(({ receipts }) => heard.push(...receipts))
  const operationId = await open.send('POST', '/a')
  await open.outbox.settled(operationId)
  await rig.elapse(1000)
  expect([locked.status.ready, heard]).toEqual([false, []])
  secret.give(KEY)
  expect(await locked.settled(operationId)).toMatchObject({ outcome: 'committed' })
  expect(locked.status.ready).toBe(true)
})
