import { spawnSync } from 'node:child_process'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('..', import.meta.url))

/** Runs a command in the project's folder with its tools on PATH. A failure ends this process too. */
export function run(command, args = [], environment = {}) {
  const PATH = join(root, 'node_modules', '.bin') + delimiter + process.env.PATH
  const { status, signal, error } = spawnSync(command, args, {
    cwd: root,
    stdio: 'inherit',
    env: { ...process.env, PATH, ...environment },
    // npm and its tools are batch files there.
    shell: process.platform === 'win32',
  })
  if (status === 0) return
  console.error(
    `Failed: ${[command, ...args].join(' ')} (${error?.message ?? signal ?? `exit code ${status}`})`,
  )
  process.exit(status ?? 1)
}
