export type { ManualClock } from './clock.js'
export { createMemoryDevice, type MemoryDevice, type MemoryDeviceOptions } from './device.js'
