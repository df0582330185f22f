import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { root } from './aliases.js'
import { bundle } from './bundle.js'
import { makeScratchFolder, removeFolder } from './scratch.js'
import type { TestApp } from './test-app.js'

export interface TestAppProcess extends TestApp {
  isRunning(): boolean
  /** With SIGKILL. `fetch` then rejects until `restart`. */
  kill(): Promise<void>
  /** Starts it again on the same database. */
  restart(): Promise<void>
}

/** The test app as a child process. With `dieInHandlerOf`, its first run dies while it applies that text. */
export async function startTestAppProcess({
  dieInHandlerOf,
}: {
  dieInHandlerOf?: string
} = {}): Promise<TestAppProcess> {
  const folder = await makeScratchFolder('app')
  const program = await bundle(new URL('test-app-child.ts', import.meta.url), {
    platform: 'node',
    format: 'esm',
    external: ['better-sqlite3'],
  })

  async function start(dieInHandlerOf?: string) {
    const child = spawn(process.execPath, ['--input-type=module'], {
      cwd: root,
      env: { ...process.env, DATABASE: join(folder, 'app.db'), DIE_IN_HANDLER_OF: dieInHandlerOf },
      stdio: ['pipe', 'inherit', 'inherit', 'ipc'],
    })
    child.stdin?.end(program)
    const exited = once(child, 'exit')
    const [port] = await Promise.race([once(child, 'message'), exited.then(() => [])])
    if (!port) throw new Error('The test app ended before it listened.')
    return { child, exited, url: `http://127.0.0.1:${port}` }
  }

  let current = await start(dieInHandlerOf)
  const isRunning = () => current.child.exitCode === null && current.child.signalCode === null
  async function kill() {
    current.child.kill('SIGKILL')
    await current.exited
  }

  return {
    async fetch(request) {
      // Its port may belong to someone else by now.
      if (!isRunning()) throw new Error('The test app is not running.')
      const { method, headers } = request
      const { pathname, search } = new URL(request.url)
      const body = request.body && (await request.arrayBuffer())
      const response = await fetch(current.url + pathname + search, { method, headers, body })
      return new Response(response.body && (await response.arrayBuffer()), response)
    },
    effects: async () => (await fetch(`${current.url}/api/effects`)).json(),
    isRunning,
    kill,
    async restart() {
      current = await start()
    },
    close: () => kill().then(() => removeFolder(folder)),
  }
}
