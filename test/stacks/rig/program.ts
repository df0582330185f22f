import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { onTestFinished } from 'vitest'
import { listen } from '../../support/serve.js'
import { until } from '../../support/until.js'

export interface Program {
  stop(signal?: NodeJS.Signals): Promise<void>
  /** Waits for the process to end, and starts it again on the same port. */
  startAgain(): Promise<void>
}

export async function freePort(): Promise<number> {
  const { url, close } = await listen(createServer())
  await close()
  return Number(new URL(url).port)
}

async function isListening(port: number): Promise<boolean> {
  const socket = connect(port, '127.0.0.1')
  return once(socket, 'connect')
    .then(Boolean, () => false)
    .finally(() => socket.destroy())
}

/** Runs a server in `folder` until the test ends. */
export async function startProgram(folder: string, port: number, command: string, args: string[]) {
  async function start() {
    // In a group of its own, because Apache signals its whole group as it ends.
    const child = spawn(command, args, { cwd: folder, detached: true, stdio: ['ignore', 'ignore', 'pipe'] })
    let log = ''
    child.stderr.on('data', (text) => {
      log += text
    })
    const exited = once(child, 'exit')
    const kill = () => child.kill()
    process.once('exit', kill)
    async function stop(signal?: NodeJS.Signals) {
      process.off('exit', kill)
      child.kill(signal)
      await exited
    }
    onTestFinished(() => stop())
    await until(() => {
      if (child.exitCode !== null) throw new Error(`${command} ended while starting:\n${log}`)
      return isListening(port)
    })
    return { stop, exited }
  }

  let running = await start()
  return {
    stop: (signal?: NodeJS.Signals) => running.stop(signal),
    async startAgain() {
      await running.exited
      running = await start()
    },
  } satisfies Program
}
