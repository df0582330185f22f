import type { Claim, ReceiptStore, StoredReceipt } from 'holdpost/server'
import { afterEach, beforeEach, describe, expect, test } from 'vitest'

/** An empty store, with a list that stands for the app's own table. */
export interface StoreUnderTest<Tx> {
  store: ReceiptStore<Tx>
  append(tx: Tx, text: string): unknown
  list(tx: Tx): string[] | Promise<string[]>
  close(): unknown
}

const claimOf = (key: string, number?: number, clientId = 'phone', user = 'ann'): Claim =>
  number === undefined ? { user, key } : { user, key, send: { clientId, number } }

const receiptAt = (storedAt: number): StoredReceipt => ({
  fingerprint: Uint8Array.of(1, 2, 3),
  status: 201,
  headers: { etag: '"7"', 'x-note': "it's ü" },
  body: Uint8Array.of(0, 255, 39, 92),
  storedAt,
})

/** What the server core relies on, whatever the database. */
export function storeContract<Tx>(
  name: string,
  open: () => StoreUnderTest<Tx> | Promise<StoreUnderTest<Tx>>,
): void {
  describe(`${name} keeps the store contract`, () => {
    let subject: StoreUnderTest<Tx>
    beforeEach(async () => {
      subject = await open()
    })
    afterEach(() => subject.close())

    async function save(claim: Claim, receipt = receiptAt(1)): Promise<void> {
      await (await subject.store.begin(claim)).commit(receipt)
    }

    async function find(claim: Claim) {
      const { receipt, floor, running, ...transaction } = await subject.store.begin(claim)
      await transaction.rollback()
      const plain = receipt && {
        ...receipt,
        fingerprint: Uint8Array.from(receipt.fingerprint),
        body: Uint8Array.from(receipt.body),
      }
      return { receipt: plain, floor, running }
    }

    async function written(): Promise<string[]> {
      const transaction = await subject.store.begin()
      const list = await subject.list(transaction.tx)
      await transaction.commit()
      return list
    }

    async function beginWriting(key: string, mayShareCommit = false) {
      const transaction = await subject.store.begin({ ...claimOf(key), mayShareCommit })
      await subject.append(transaction.tx, key)
      return transaction
    }

    test('a new key is free', async () => {
      expect(await find(claimOf('a', 0))).toEqual({ receipt: undefined, floor: -1, running: false })
    })

    test('commits the write with its receipt, and gives the receipt back exactly', async () => {
      const receipt = receiptAt(1_800_000_000_123)
      await (await beginWriting('a')).commit(receipt)
      expect((await find(claimOf('a'))).receipt).toEqual(receipt)
      expect(await written()).toEqual(['a'])
    })

    test('keeps an empty fingerprint and an empty body', async () => {
      const receipt = { ...receiptAt(1), fingerprint: new Uint8Array(), body: new Uint8Array() }
      await save(claimOf('a'), receipt)
      expect((await find(claimOf('a'))).receipt).toEqual(receipt)
    })

    test('a rollback leaves nothing and frees the key', async () => {
      await (await beginWriting('a')).rollback()
      expect(await find(claimOf('a'))).toMatchObject({ receipt: undefined, running: false })
      expect(await written()).toEqual([])
    })

    test('a rollback after the commit does nothing, even to the next transaction', async () => {
      const first = await beginWriting('a')
      await first.commit(receiptAt(1))
      const second = await beginWriting('b')
      await first.rollback()
      await second.commit(receiptAt(1))
      expect(await written()).toEqual(['a', 'b'])
    })

    test('undo drops the write and still stores the receipt', async () => {
      const transaction = await beginWriting('a')
      await transaction.undo()
      await transaction.commit(receiptAt(1))
      expect((await find(claimOf('a'))).receipt).toBeDefined()
      expect(await written()).toEqual([])
    })

    test('a handle is useless once its transaction has ended', async () => {
      const late = await beginWriting('a')
      await late.rollback()
      const next = await beginWriting('b')
      await expect(async () => subject.append(late.tx, 'late')).rejects.toThrow()
      await next.commit(receiptAt(1))
      expect(await written()).toEqual(['b'])
    })

    test('keys are exact text, scoped by user', async () => {
      const user = "o'hara\\'); DROP TABLE holdpost_receipts; -- 🙂"
      await save({ user, key: "k'%_" })
      expect((await find({ user, key: "k'%_" })).receipt).toBeDefined()
      expect((await find({ user, key: "K'%_" })).receipt).toBeUndefined()
      expect((await find({ user: 'ann', key: "k'%_" })).receipt).toBeUndefined()
    })

    test('of many claims on one key, one is told that it is free', async () => {
      const claims = Array.from({ length: 6 }, async () => {
        const transaction = await subject.store.begin(claimOf('a'))
        if (transaction.receipt || transaction.running) return transaction.rollback()
        await subject.append(transaction.tx, 'a')
        return transaction.commit(receiptAt(1))
      })
      await Promise.all(claims)
      expect(await written()).toEqual(['a'])
    })

    test('a claim that waits sees the receipt of the one that held the key', async () => {
      const holder = await beginWriting('a')
      const waiter = find({ ...claimOf('a'), wait: true })
      await subject.append(holder.tx, 'more')
      await holder.commit(receiptAt(1))
      expect(await waiter).toMatchObject({ receipt: { status: 201 }, running: false })
    })

    test('transactions with one locked path run one at a time, whoever their users are', async () => {
      const create = async (user: string) => {
        const transaction = await subject.store.begin(undefined, undefined, { user, lockedPath: '/notes/1' })
        if ((await subject.list(transaction.tx)).length === 0) await subject.append(transaction.tx, user)
        await transaction.commit()
      }
      await Promise.all(['ann', 'bob', 'cem', 'dee'].map(create))
      expect(await written()).toHaveLength(1)
    })

    test('transactions that may share a commit stand or fall alone', async () => {
      const commit = async (key: string) => {
        const transaction = await beginWriting(key, true)
        return transaction.commitLater?.(receiptAt(1)) ?? (await transaction.commit(receiptAt(1)))
      }
      const first = await commit('a')
      await (await beginWriting('b', true)).rollback()
      expect((await find(claimOf('a'))).receipt).toBeDefined()
      const third = await commit('c')
      await first?.()
      await third?.()
      expect(await written()).toEqual(['a', 'c'])
    })

    test('prunes only what is older, and no more than asked', async () => {
      for (const storedAt of [10, 20, 30, 40]) await save(claimOf(`at-${storedAt}`), receiptAt(storedAt))
      expect(await subject.store.prune(40, 2)).toBe(2)
      expect(await subject.store.prune(40, 2)).toBe(1)
      expect(await subject.store.prune(40, 2)).toBe(0)
      expect((await find(claimOf('at-30'))).receipt).toBeUndefined()
      expect((await find(claimOf('at-40'))).receipt).toBeDefined()
    })

    test('pruning raises the floor of that user and client, and never lowers it', async () => {
      await save(claimOf('a', 2 ** 40), receiptAt(10))
      await save(claimOf('b', 5), receiptAt(11))
      await save(claimOf('c', 3), receiptAt(20))
      await save(claimOf('d', 0, 'laptop'), receiptAt(10))
      await save(claimOf('kept', 9, 'laptop'), receiptAt(99))
      await subject.store.prune(15, 10)
      await subject.store.prune(25, 10)
      expect((await find(claimOf('x', 1))).floor).toBe(2 ** 40)
      expect((await find(claimOf('x', 1, 'laptop'))).floor).toBe(0)
      expect((await find(claimOf('x', 1, 'phone', 'bob'))).floor).toBe(-1)
    })
  })
}
