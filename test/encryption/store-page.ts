import { openIndexedDbStore } from '../../src/browser/store.js'
import { cases } from './store-cases.js'
import { encrypted } from './stores.js'

Object.assign(globalThis, {
  runCase: (name: string) => cases[name](() => encrypted(openIndexedDbStore(name, () => {}))),
})
