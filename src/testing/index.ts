export type { Exchange, FaultProxy, FaultProxyOptions, Faults } from './proxy/index.js'
export { startFaultProxy } from './proxy/index.js'
