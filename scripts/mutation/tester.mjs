/** Starts one warm Vitest worker on the switched copy, and starts it again when a change has ended it. */
import { once } from 'node:events'
import { existsSync, readFileSync, rmSync } from 'node:fs'
import { createServer } from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { createVitest } from 'vitest/node'
import { SEEDS_FILE } from './copy.mjs'

/** Ends a worker that gives no sign at all. That is never counted as a catch. */
const GIVE_UP_MS = 600_000

export async function startTester(folder, count) {
  const server = createServer({ noDelay: true })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const hangFile = join(folder, 'hang.json')
  const vitest = await createVitest('test', {
    root: folder,
    watch: false,
    cache: false,
    silent: true,
    reporters: [{}],
    pool: 'forks',
    maxWorkers: 1,
    runner: join(folder, 'scripts/mutation/worker.mjs'),
    env: { MUTATION_PORT: server.address().port, MUTATION_COUNT: count, MUTATION_HANG_FILE: hangFile },
  })
  await vitest.standalone()
  const files = (await vitest.globTestSpecifications()).map(({ moduleId }) =>
    moduleId.slice(folder.length + 1),
  )
  let worker

  async function startWorker() {
    const specification = vitest.getRootProject().createSpecification(join(folder, SEEDS_FILE))
    const ended = vitest
      .runTestSpecifications([specification])
      .catch((error) => ({ unhandledErrors: [error] }))
    const started = await Promise.race([once(server, 'connection'), ended])
    if (started.unhandledErrors)
      throw new Error('The worker did not start.', { cause: started.unhandledErrors })
    const [socket] = started
    const lines = createInterface(socket)[Symbol.asyncIterator]()
    const read = () =>
      lines.next().then(
        ({ value }) => value && JSON.parse(value),
        () => undefined,
      )
    return { socket, read, ended, pid: await read() }
  }

  async function stopWorker() {
    worker?.socket.destroy()
    await worker?.ended
    worker = undefined
  }

  /** Runs the `tests` of one `file`, or all of them, with `change` turned on. See `worker.mjs`. */
  async function run(job) {
    worker ??= await startWorker()
    worker.socket.write(`${JSON.stringify({ ...job, file: join(folder, job.file) })}\n`)
    let hasGivenUp = false
    const timer = setTimeout(() => {
      hasGivenUp = process.kill(worker.pid, 'SIGKILL')
    }, GIVE_UP_MS)
    const result = await worker.read()
    clearTimeout(timer)
    if (result) return result
    await stopWorker()
    const hang = existsSync(hangFile) && JSON.parse(readFileSync(hangFile, 'utf8'))
    rmSync(hangFile, { force: true })
    const message = hang.message ?? (hasGivenUp ? 'Test timed out' : 'Its process died')
    return { tests: hang.index === undefined ? [] : [hang], shared: [], message, cpuMs: hang.cpuMs ?? 0 }
  }

  async function close() {
    await stopWorker()
    server.close()
    await vitest.close()
  }

  return { files, run, restart: stopWorker, close }
}
