import type { Database } from 'better-sqlite3'
import { type Claim, type KeyState, NO_FLOOR, type StoredReceipt } from '../core/store.js'

type ReceiptRow = Omit<StoredReceipt, 'headers'> & { headers: string }

interface PrunedRow {
  user_id: string
  client_id: string | null
  send_number: number | null
}

export interface ReceiptTables {
  find(claim: Claim): KeyState
  insert(claim: Claim, receipt: StoredReceipt): void
  prune(storedBefore: number, limit: number): number
}

export function receiptTables(database: Database): ReceiptTables {
  const selectReceipt = database.prepare<[string, string], ReceiptRow>(
    `SELECT fingerprint, status, headers, body, stored_at AS storedAt
     FROM holdpost_receipts WHERE user_id = ? AND key = ?`,
  )
  const selectFloor = database
    .prepare<[string, string], number>(
      'SELECT send_number FROM holdpost_floors WHERE user_id = ? AND client_id = ?',
    )
    .pluck()
  const insertReceipt = database.prepare(
    `INSERT INTO holdpost_receipts
     (user_id, key, client_id, send_number, fingerprint, status, headers, body, stored_at)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
  )
  const deleteOldest = database.prepare<[number, number], PrunedRow>(
    `DELETE FROM holdpost_receipts
     WHERE rowid IN (SELECT rowid FROM holdpost_receipts WHERE stored_at < ? ORDER BY stored_at LIMIT ?)
     RETURNING user_id, client_id, send_number`,
  )
  const raiseFloor = database.prepare<[PrunedRow]>(
    `INSERT INTO holdpost_floors (user_id, client_id, send_number) VALUES (:user_id, :client_id, :send_number)
     ON CONFLICT DO UPDATE SET send_number = max(send_number, excluded.send_number)`,
  )

  return {
    find({ user, key, send }) {
      const row = selectReceipt.get(user, key)
      return {
        receipt: row && { ...row, headers: JSON.parse(row.headers) },
        floor: (send && selectFloor.get(user, send.clientId)) ?? NO_FLOOR,
        running: false,
      }
    },
    insert({ user, key, send }, { fingerprint, status, headers, body, storedAt }) {
      const [clientId, number] = [send?.clientId ?? null, send?.number ?? null]
      insertReceipt.run(
        user,
        key,
        clientId,
        number,
        fingerprint,
        status,
        JSON.stringify(headers),
        body,
        storedAt,
      )
    },
    prune(storedBefore, limit) {
      const rows = deleteOldest.all(storedBefore, limit)
      for (const row of rows) if (row.client_id !== null) raiseFloor.run(row)
      return rows.length
    },
  }
}
