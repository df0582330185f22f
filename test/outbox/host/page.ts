import { browserHost } from '../../../src/browser/host.js'
import { runCase } from './contract.js'

Object.assign(globalThis, { runContractCase: (name: string) => runCase(name, browserHost) })
