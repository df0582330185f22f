import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir, symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { root } from '../support/aliases.js'
import { bundle } from '../support/bundle.js'
import { until } from '../support/until.js'
import { callerOf, ROUTES, scratchFolder } from './rig.js'

let source: Promise<string> | undefined

/** Installs the command in a folder of its own, with or without the databases' drivers. */
export async function installProgram({ hasDrivers = true } = {}) {
  const folder = await scratchFolder()
  const [program, spool] = [join(folder, 'holdpost.mjs'), join(folder, 'spool')]
  const entry = new URL('../../src/cli/main.ts', import.meta.url)
  source ??= bundle(entry, { platform: 'node', format: 'esm', external: ['better-sqlite3', 'pg'] })
  await writeFile(program, await source)
  await mkdir(spool)
  if (hasDrivers) await symlink(join(root, 'node_modules'), join(folder, 'node_modules'))

  function run(args: string[], nodeFlags: string[] = []) {
    const env = { ...process.env, TMPDIR: spool }
    const child = spawn(process.execPath, [...nodeFlags, program, ...args], { cwd: folder, env })
    const exitCode = once(child, 'close').then(([code]) => code as number | null)
    const kill = (signal: NodeJS.Signals = 'SIGKILL') => {
      child.kill(signal)
      return exitCode
    }
    onTestFinished(async () => void (await kill()))
    const running = { child, output: '', exitCode, kill }
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (text) => {
        running.output += text
      })
    }
    return running
  }

  async function listening(running: ReturnType<typeof run>) {
    await until(() => running.output.includes('\n'))
    if (running.output[0] !== '{') throw new Error(running.output)
    const lines = () =>
      running.output
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line))
    const { url, store } = lines()[0] as { url: string; store: string }
    return Object.assign(running, { url, store, lines }, callerOf(url, store))
  }

  const start = (upstream: string, flags: string[] = [], nodeFlags?: string[]) =>
    listening(
      run(
        ['gateway', '--upstream', upstream, '--user-url', '/api/me', '--port', '0', ...ROUTES, ...flags],
        nodeFlags,
      ),
    )
  return { folder, spool, run, listening, start }
}
