import { join } from 'node:path'
import { describe, onTestFinished } from 'vitest'
import { openStore } from '../../src/gateway/stores/open.js'
import { MemoryGatewayDatabase } from './memory-store.js'
import { scratchFolder } from './rig.js'
import { storeContract } from './store-contract.js'

describe('in memory', () => {
  let made = 0
  storeContract(async () => {
    const database = new MemoryGatewayDatabase(`memory-${++made}`)
    return async () => database.open()
  })
})

describe('on SQLite', () => {
  storeContract(async () => {
    const file = join(await scratchFolder(), 'gateway.db')
    return async () => {
      const store = await openStore(file)
      onTestFinished(store.close)
      return store
    }
  })
})
