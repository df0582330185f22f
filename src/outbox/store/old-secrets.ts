import { holdsOldSecret } from '../../core/secrets.js'
import type { Database } from './database.js'

const PAGE = 50

/** Stores each receipt that holds a secret once more, which takes the secret out. A database needs this once. */
export async function dropOldSecrets(database: Database, from = ''): Promise<void> {
  const last = await database.write(async ({ meta, receipts }) => {
    const page = meta.hasNoOldSecrets ? [] : await receipts.page(from, PAGE)
    for (const receipt of page) if (holdsOldSecret(receipt)) receipts.put(receipt)
    meta.hasNoOldSecrets = !page.length
    return page.at(-1)
  })
  if (last) await dropOldSecrets(database, `${last.operationId} `)
}
