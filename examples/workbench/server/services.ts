import type { HoldpostServer } from 'holdpost/server'
import type { Hono } from 'hono'
import type { Database } from './database.js'

export type App = Hono<{ Variables: { user: string } }>

/** What each group of routes is given. */
export interface Services<Tx> {
  app: App
  holdpost: HoldpostServer<Tx>
  database: Database<Tx>
}

export const etagOf = (revision: number): string => `"${revision}"`
