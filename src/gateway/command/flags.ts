import { readFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { parseArgs } from 'node:util'

export const USAGE = `Usage: holdpost gateway --upstream <origin> --user-url <path> --batch <route> ...

Runs a reverse proxy that forwards each write to your app once, and remembers the answer.

  --upstream <origin>   your app, such as http://127.0.0.1:8000
  --user-url <path>     where a GET gives the signed-in user as JSON with an "id", such as /api/me
  --no-users            in place of --user-url, for an app without accounts
  --route <route>       a write to protect, such as 'POST /api/photos/'; as often as needed
  --batch <route>       the same, and it may travel in a batch, such as 'PATCH /api/jobs/:id/'
  --port <number>       default 8080; 0 takes a free one
  --host <address>      default 127.0.0.1
  --endpoint <path>     the client's endpoint option; default /api/holdpost
  --database <where>    an SQLite file or a postgres:// URL; default holdpost-gateway.db
  --origin <origin>     another origin whose pages may call it; as often as needed
  --timeout <seconds>   how long the app may take to answer a write; default 60
  --max-body <MiB>      the largest write; default 1024
  --max-answer <MiB>    the largest answer to a write; default 16
  --retention <days>    how long answers are kept; default 30
  --config <file>       a JSON object with these names as its keys; flags win over it`

const TEXT = { type: 'string' } as const
const LIST = { type: 'string', multiple: true } as const
const SETTINGS = {
  upstream: TEXT,
  'user-url': TEXT,
  'no-users': { type: 'boolean' },
  route: LIST,
  batch: LIST,
  port: TEXT,
  host: TEXT,
  endpoint: TEXT,
  database: TEXT,
  origin: LIST,
  timeout: TEXT,
  'max-body': TEXT,
  'max-answer': TEXT,
  retention: TEXT,
} as const

export type Flags = ReturnType<typeof parseArgs<{ options: typeof SETTINGS }>>['values']

export const URL_SCHEME = /^[a-z][a-z\d+.-]+:\//i

/** The command line's flags, over those of its config file. */
export function readFlags(args: string[]): Flags | 'help' {
  const options = { ...SETTINGS, config: TEXT, help: { type: 'boolean', short: 'h' } } as const
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true })
  const unknown = tokens.find((token) => token.kind === 'option' && !Object.hasOwn(options, token.name))
  if (unknown?.kind === 'option') throw new Error(`${unknown.rawName} is no flag.\n\n${USAGE}`)
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true })
  const { config, help, ...flags } = values
  if (help) return 'help'
  if (positionals.length > 0) {
    throw new Error(
      `"${positionals[0]}" belongs to no flag. Give each route its own flag, in quotes: --batch 'POST /api/jobs/'.`,
    )
  }
  return { ...(config !== undefined && readConfig(config)), ...flags }
}

function readConfig(file: string): Flags {
  const flags: Record<string, unknown> = {}
  for (const [key, value] of Object.entries(readJsonObject(file))) {
    const name = key.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)
    if (!Object.hasOwn(SETTINGS, name)) {
      throw new Error(`"${key}" in ${file} is no setting. Use ${Object.keys(SETTINGS).join(', ')}.`)
    }
    const setting = SETTINGS[name as keyof Flags]
    const wrong = (kind: string) => new Error(`"${key}" in ${file} must be ${kind}.`)
    if ('multiple' in setting) {
      if (![value].flat().every((item) => typeof item === 'string')) throw wrong('a list of strings')
      flags[name] = [value].flat()
    } else if (setting.type === 'boolean') {
      if (typeof value !== 'boolean') throw wrong('true or false')
      flags[name] = value
    } else {
      if (typeof value !== 'string' && typeof value !== 'number') throw wrong('a string or a number')
      flags[name] = String(value)
    }
  }
  const { database } = flags as Flags
  // The same config must lead to the same file, wherever the command is run.
  if (database && !URL_SCHEME.test(database) && database !== ':memory:')
    flags.database = resolve(dirname(file), database)
  return flags
}

function readJsonObject(file: string): object {
  let bytes: Buffer
  try {
    bytes = readFileSync(file)
  } catch (error) {
    throw new Error(`Cannot read --config: ${(error as Error).message}`)
  }
  let value: unknown
  try {
    // Windows PowerShell saves UTF-16. The decoder drops a byte order mark.
    value = JSON.parse(new TextDecoder(bytes[0] === 0xff ? 'utf-16le' : 'utf-8').decode(bytes))
  } catch (error) {
    // The parser's message may quote the database's password.
    const where = /at position \d+/.exec((error as Error).message)
    throw new Error(
      `${file} is not JSON${where ? ` ${where}` : ''}. It may hold no comment, and no comma before a closing bracket.`,
    )
  }
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return value
  throw new Error(`${file} must hold one JSON object, such as {"port": 8080}.`)
}
