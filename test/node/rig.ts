import { type SpawnOptions, spawn } from 'node:child_process'
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { mkdir, rename, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { createOutbox, type NodeOutboxOptions } from 'holdpost/node'
import { onTestFinished } from 'vitest'
import { root } from '../support/aliases.js'
import { bundle, type Entry } from '../support/bundle.js'
import { makeScratchFolder, removeFolder } from '../support/scratch.js'
import { startScriptedServer } from '../support/scripted-server.js'

export async function scratch() {
  const folder = await makeScratchFolder('node')
  onTestFinished(() => removeFolder(folder))
  return folder
}

export async function startServer(options?: Parameters<typeof startScriptedServer>[0]) {
  const server = await startScriptedServer(options)
  onTestFinished(() => server.close())
  return server
}

/** An outbox in this process, which is closed when the test ends. */
export function open(options: Partial<NodeOutboxOptions>) {
  const backoff = { initialMs: 20, maxMs: 100 }
  const outbox = createOutbox({ name: 'kiosk', user: null, backoff, ...options } as NodeOutboxOptions)
  onTestFinished(() => outbox.close())
  return outbox
}

/** A plain server, a new directory, and the options for both. */
export async function startRig(options?: Parameters<typeof startScriptedServer>[0]) {
  const directory = join(await scratch(), 'data')
  const server = await startServer(options)
  const place = { directory, baseUrl: server.url }
  return {
    server,
    directory,
    place,
    open: (more?: Partial<NodeOutboxOptions>) => open({ ...place, ...more }),
  }
}

export const put = (id: string | number, body: unknown = { id }) => ({
  entityId: `note/${id}`,
  method: 'PUT',
  url: `/notes/${id}`,
  body,
})

/** Bundles a program with `holdpost` from the source. It is inside the project, so that it finds better-sqlite3. */
export async function buildProgram(entry: Entry) {
  const code = await bundle(entry, { platform: 'node', format: 'esm', external: ['better-sqlite3'] })
  const path = join(root, '.cache', 'node-tests', `${createHash('sha256').update(code).digest('hex')}.mjs`)
  await mkdir(dirname(path), { recursive: true })
  await writeFile(`${path}.${process.pid}`, code)
  await rename(`${path}.${process.pid}`, path)
  return path
}

const LIBRARY = `
  export * from 'holdpost'
  export * from 'holdpost/agent'
  export * from 'holdpost/live'
  export * from 'holdpost/uploads'
  export { createOutbox } from 'holdpost/node'`
let library: Promise<string> | undefined

/** Starts a program, and collects what it prints. It is killed when the test ends. */
export function watch(command: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(command, args, options)
  const program = {
    child,
    stdout: '',
    stderr: '',
    /** Each whole line, as JSON. */
    get said() {
      return program.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    },
    /** The exit code, or the signal. */
    ended: once(child, 'close').then(([code, signal]) => code ?? signal),
    kill() {
      child.kill('SIGKILL')
      return program.ended
    },
  }
  for (const stream of ['stdout', 'stderr'])
    child[stream].setEncoding('utf8').on('data', (text) => {
      program[stream] += text
    })
  onTestFinished(() => program.kill())
  return program
}

/**
 * Runs `script` in a process of its own, as an app's module. It has `holdpost`, an `outbox` with these options,
 * `put`, `say`, and `stay`, which keeps the process. `shell` runs first, as for a `ulimit`.
 */
export async function startScript(options: object, script: string, shell = '') {
  library ??= buildProgram({ source: LIBRARY })
  const module = `
    import * as holdpost from '${pathToFileURL(await library)}'
    const options = ${JSON.stringify({ name: 'kiosk', user: null, backoff: { initialMs: 20, maxMs: 100 }, ...options })}
    const outbox = holdpost.createOutbox({ ...options, capabilities: [holdpost.uploads] })
    const put = ${put}
    const say = (value) => console.log(JSON.stringify(value))
    const stay = () => setInterval(() => {}, 1000)
    ${script}`
  return watch('sh', [
    '-c',
    `${shell}\nexec "$@"`,
    'sh',
    process.execPath,
    '--input-type=module',
    '--eval',
    module,
  ])
}
