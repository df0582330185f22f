import { describe } from 'vitest'
import { MemoryGatewayDatabase } from './memory-store.js'
import { storeContract } from './store-contract.js'

describe('in memory', () => {
  let made = 0
  storeContract(async () => {
    const database = new MemoryGatewayDatabase(`memory-${++made}`)
    return async () => database.open()
  })
})
