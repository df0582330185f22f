/** The server's process. The runner calls these commands over the IPC channel. */
import { Session } from 'node:inspector/promises'
import { openSite } from './site.mjs'

const inspector = new Session()
inspector.connect()
let site

const commands = {
  async open(paths) {
    site = await openSite(paths)
    return site.origin
  },
  close: () => site.close(),
  arrivals: () => site.arrivals(),
  jobWrites: () => site.jobWrites(),
  traffic: () => ({ requests: site.network.requests, struck: site.network.struck }),
  setFault: (fault) => site.network.setFault(fault),
  setLatency(ms) {
    site.network.latencyMs = ms
  },
  inspect: (method, parameters) => inspector.post(method, parameters),
}

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, result: await commands[command](...args) })
  } catch (error) {
    process.send({ id, error: error.stack })
  }
})
process.on('disconnect', () => process.exit())
