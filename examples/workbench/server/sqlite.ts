import { createSqliteStore, type SqliteTx } from 'holdpost/server/sqlite'
import { type Database, type Sql, tables } from './database.js'

function sqlOf(tx: SqliteTx): Sql {
  return {
    async query<Row>(text: string, ...values: unknown[]) {
      const statement = tx.prepare<unknown[], Row>(text)
      if (statement.reader) return statement.all(values)
      statement.run(values)
      return []
    },
    // The store runs one transaction at a time.
    lock: async () => {},
  }
}

export function openSqlite(path: string): Database<SqliteTx> {
  const store = createSqliteStore({ path, setup: (database) => database.exec(tables('INTEGER')) })
  return {
    store,
    sqlOf,
    read: (text, ...values) => store.transaction((tx) => sqlOf(tx).query(text, ...values)),
    close: () => store.close(),
  }
}
