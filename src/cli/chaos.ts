import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { parseArgs } from 'node:util'
import { type Exchange, type Faults, startFaultProxy } from '../testing/proxy/index.js'

const COMMANDS = `Type a command and press Enter. Each replaces the one before; join several with commas.
  online         pass everything on
  offline        drop every request
  delay <ms>     hold every request back
  lose           let writes take effect, then cut their replies
  repeat         send every write twice
  fail [status]  answer writes with 503, or another 5xx
  sign-in        answer every request with a sign-in page
  times <n>      with another command: go back online after n writes
  quit`

const USAGE = `Usage: holdpost chaos <target> [--port <number>] [--only <path>] [--start <command>]

Runs a proxy on 127.0.0.1 in front of <target>, an origin such as http://127.0.0.1:3000.
  --port   the port to listen on; a free one by default
  --only   disturb only paths that start with this, such as /api/
  --start  the command to begin with

${COMMANDS}`

function parseCommand(command: string): Faults {
  const [name, argument] = command.trim().split(/\s+/)
  switch (name) {
    case 'online':
      return {}
    case 'offline':
      return { offline: true }
    case 'delay':
      return { delayMs: Number(argument) }
    case 'lose':
      return { loseReplies: true }
    case 'repeat':
      return { repeatRequests: true }
    case 'fail':
      return { failWith: Number(argument ?? 503) }
    case 'sign-in':
      return { signInPage: true }
    case 'times':
      return { times: Number(argument) }
    default:
      throw new Error(`"${name}" is no command.\n${COMMANDS}`)
  }
}

function parseLine(line: string): Faults {
  return Object.assign({}, ...line.split(',').map(parseCommand))
}

function printExchange({ method, url, outcome, status }: Exchange): void {
  console.log(`${method} ${url} ${status ?? '-'} ${outcome.replaceAll('_', ' ')}`)
}

/** Runs until `quit` or a signal. The end of the input does not stop it, so it can run in the background. */
export async function chaos(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: {
      port: { type: 'string', default: '0' },
      only: { type: 'string' },
      start: { type: 'string', default: 'online' },
      help: { type: 'boolean', short: 'h' },
    },
  })
  if (values.help) {
    console.log(USAGE)
    return 0
  }
  const [target] = positionals
  if (!target || positionals.length > 1) throw new Error(`Name one target.\n\n${USAGE}`)
  if (!/^\d+$/.test(values.port)) throw new Error(`--port must be a number, not "${values.port}".`)

  const proxy = await startFaultProxy({
    target,
    port: Number(values.port),
    only: values.only,
    onExchange: printExchange,
  })
  const input = createInterface({ input: process.stdin })
  try {
    proxy.set(parseLine(values.start))
    console.log(`${proxy.url} stands in front of ${target}\n${COMMANDS}\nNow: ${values.start}`)
    for await (const typed of input) {
      const line = typed.trim()
      if (line === 'quit') return 0
      if (!line) continue
      try {
        proxy.set(parseLine(line))
        console.log(`Now: ${line}`)
      } catch (error) {
        console.error((error as Error).message)
      }
    }
    await once(process, 'SIGINT')
    return 0
  } finally {
    input.close()
    process.stdin.destroy()
    await proxy.close()
  }
}
