import { join } from 'node:path'
import { onTestFinished, test } from 'vitest'
import { openSqliteStore } from '../../src/node/store/store.js'
import { contract } from '../outbox/store/contract.js'
import { scratch } from './rig.js'

async function opener() {
  const folder = join(await scratch(), 'store')
  const open = (hooks?) => {
    const store = openSqliteStore(folder, hooks)
    onTestFinished(() => store.close())
    return store
  }
  return { folder, open }
}

test.each(Object.entries(contract))('the SQLite store %s', async (_, check) => check((await opener()).open))
