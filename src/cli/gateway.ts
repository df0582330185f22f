import { once } from 'node:events'
import { readFlags, USAGE } from '../gateway/command/flags.js'
import { optionsOf } from '../gateway/command/options.js'
import { jsonLog } from '../gateway/node/log.js'
import { startGateway } from '../gateway/node/server.js'
import { isPostgresUrl } from '../gateway/stores/open.js'

/** Runs `holdpost gateway` until a signal. A second signal ends it at once. */
export async function gateway(args: string[]): Promise<number> {
  const flags = readFlags(args)
  if (flags === 'help') {
    console.log(USAGE)
    return 0
  }
  const options = optionsOf(flags)
  // A log reader that has gone must not stop the writes.
  process.stdout.on('error', () => {})
  const log = jsonLog((line) => process.stdout.write(`${line}\n`))
  const { url, port, storeId, close } = await startGateway(options, log)
  const listening = new AbortController()
  const signals = ['SIGTERM', 'SIGINT'].map((name) => once(process, name, { signal: listening.signal }))
  const database = isPostgresUrl(options.database) ? 'PostgreSQL' : options.database
  log({ type: 'listening', url, port, upstream: options.upstream.origin, database, store: storeId })

  await Promise.race(signals)
  listening.abort()
  log({ type: 'stopping' })
  await close()
  log({ type: 'stopped' })
  await new Promise((resolve) => process.stdout.write('', resolve))
  // Work that was cut at the deadline would keep the process alive.
  return process.exit(0)
}
