#!/usr/bin/env node
import { chaos } from './chaos.js'
import { check } from './check.js'

const USAGE = `Usage: holdpost <command>

  gateway          run a proxy that gives any back end once-only writes and batches
  check <url>      test whether a server keeps the Holdpost protocol
  chaos <target>   run a proxy that makes network faults in front of your server

Add --help to a command for its options.`

async function main([command, ...args]: string[]): Promise<number> {
  switch (command) {
    case 'gateway':
      return (await import('./gateway.js')).gateway(args)
    case 'check':
      return check(args)
    case 'chaos':
      return chaos(args)
    case undefined:
    case 'help':
    case '--help':
    case '-h':
      console.log(USAGE)
      return 0
    default:
      throw new Error(`"${command}" is no command.\n\n${USAGE}`)
  }
}

process.exitCode = await main(process.argv.slice(2)).catch((error: Error) => {
  console.error(`holdpost: ${error.message}`)
  return 2
})
