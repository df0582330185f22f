import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir, mkdtemp } from 'node:fs/promises'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { aliases, root } from './aliases.js'
import { makeScratchFolder, removeFolder } from './scratch.js'

export interface Workbench {
  /** An origin, with no slash at the end. */
  url: string
  dataDir: string
  /** With SIGKILL. */
  kill(): Promise<void>
  /** Starts it again on the same port and data. */
  restart(): Promise<void>
  close(): Promise<void>
}

// In a process of its own, because Vitest's NODE_ENV would make it a development build.
const BUILD = `
  import { build } from 'vite'
  const [folder, aliases] = process.argv.slice(1)
  const alias = Object.entries(JSON.parse(aliases)).map(([name, replacement]) => ({
    find: new RegExp('^' + name + '$'),
    replacement,
  }))
  for (const part of ['client', 'server']) {
    await build({
      configFile: 'examples/workbench/vite.config.ts',
      logLevel: 'error',
      resolve: { alias },
      build: { ssr: part === 'server', outDir: folder + '/' + part, emptyOutDir: true },
    })
  }`

/** Builds with the workbench's own Vite config, and with `holdpost` taken from the source. */
async function build(): Promise<string> {
  // Inside the project, so that the server finds its dependencies.
  await mkdir(join(root, '.cache'), { recursive: true })
  const folder = await mkdtemp(join(root, '.cache', 'workbench-'))
  const child = spawn(
    process.execPath,
    ['--input-type=module', '-e', BUILD, folder, JSON.stringify(aliases)],
    {
      cwd: root,
      env: { ...process.env, NODE_ENV: 'production' },
      stdio: 'inherit',
    },
  )
  const [code] = await once(child, 'exit')
  if (code === 0) return folder
  await removeFolder(folder)
  throw new Error('The workbench did not build.')
}

/** The real workbench as a child process, on a free port and new data. */
export async function startWorkbench({ databaseUrl = '' } = {}): Promise<Workbench> {
  const built = await build()
  const dataDir = await makeScratchFolder('workbench')

  async function start(port: string) {
    const child = spawn(process.execPath, [join(built, 'server', 'main.js')], {
      env: { ...process.env, PORT: port, DATA_DIR: dataDir, DATABASE_URL: databaseUrl },
      stdio: ['ignore', 'pipe', 'inherit'],
    })
    const exited = once(child, 'exit')
    const killChild = () => child.kill('SIGKILL')
    process.once('exit', killChild)
    void exited.then(() => process.off('exit', killChild))
    const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), exited])
    const url = /http:\S+/.exec(line)?.[0]
    if (!url) throw new Error('The workbench ended before it printed its address.')
    return { url, killChild, exited }
  }

  let current = await start('0')
  async function kill() {
    current.killChild()
    await current.exited
  }

  return {
    url: current.url,
    dataDir,
    kill,
    async restart() {
      current = await start(new URL(current.url).port)
    },
    async close() {
      await kill()
      await Promise.all([removeFolder(built), removeFolder(dataDir)])
    },
  }
}
