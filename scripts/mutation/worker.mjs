/** A Vitest runner that stays alive, and runs the tests that `tester.mjs` asks for. */
import { readFileSync, writeFileSync } from 'node:fs'
import { connect } from 'node:net'
import { createInterface } from 'node:readline'
import { getFn, startTests } from '@vitest/runner'
import { TestRunner, vi } from 'vitest'
import { createSwitches } from './switches.mjs'

const { MUTATION_PORT, MUTATION_COUNT, MUTATION_HANG_FILE } = process.env
const { setTimeout, setInterval, setImmediate, performance } = globalThis

function cpuMs() {
  const { user, system } = process.cpuUsage()
  return (user + system) / 1000
}
const idleMs = () => performance.eventLoopUtilization().idle
const testsIn = (task) => task.tasks?.flatMap(testsIn) ?? [task]
const errorsIn = (task) => [...(task.result?.errors ?? []), ...(task.tasks?.flatMap(errorsIn) ?? [])]

/** The running test or hook, and the processor time and idle time at which it counts as hung. */
let watch
/** The processor time that the results so far have accounted for. */
let reportedMs = 0
/** The timers that may still let a waiting test go on before its time-out. */
const longTimers = new Set()
globalThis.setTimeout = Object.assign((callback, delayMs, ...rest) => {
  const timer = setTimeout(callback, delayMs, ...rest)
  if (delayMs >= 1000 && delayMs < 45_000) longTimers.add(timer)
  return timer
}, setTimeout)

/** Neither measure grows while other programs have the processor, as the time of day does. */
function endIfHung() {
  if (!watch) return
  const mayGoOn = () => [...longTimers].some((timer) => !timer._destroyed && timer.hasRef())
  const spins = cpuMs() > watch.cpuMs
  if (!spins && (idleMs() < watch.idleMs || mayGoOn())) return
  const message = `It hangs: it ${spins ? 'spins' : 'waits for ever'}`
  if (!spins && watch.fail) {
    watch.fail(new Error(message))
    watchOver(watch.index)
    return
  }
  writeFileSync(
    MUTATION_HANG_FILE,
    JSON.stringify({ index: watch.index, message, cpuMs: cpuMs() - reportedMs }),
  )
  process.kill(process.pid, 'SIGKILL')
}

function watchOver(index, usual = { cpuMs: 3000, idleMs: 3000 }) {
  longTimers.clear()
  watch = { index, cpuMs: cpuMs() + 10 * usual.cpuMs + 4000, idleMs: idleMs() + 3 * usual.idleMs + 2000 }
}

const switches = createSwitches(Number(MUTATION_COUNT), endIfHung)
globalThis.__switches = switches

export default class WarmRunner extends TestRunner {
  #job
  #result
  #tests
  #began
  #strayErrors = []
  #loadedWith

  /** Vitest calls this once for a file that only starts the worker. It never returns from that call. */
  async onBeforeCollect() {
    if (this.#job) return
    // Vitest's main process is told nothing of these runs.
    this.onTaskUpdate = this.onCollectStart = this.onAfterRunFiles = undefined
    this.onCollected = ([file]) => this.#choose(file)
    for (const event of ['unhandledRejection', 'uncaughtException']) {
      process.removeAllListeners(event).on(event, (error) => this.#strayErrors.push(error))
    }
    setInterval(endIfHung, 200)
    const socket = connect(Number(MUTATION_PORT), '127.0.0.1').setNoDelay()
    socket.write(`${process.pid}\n`)
    for await (const line of createInterface(socket)) {
      socket.write(`${JSON.stringify(await this.#run(JSON.parse(line)))}\n`)
    }
    process.kill(process.pid, 'SIGKILL')
  }

  async #run(job) {
    const began = cpuMs()
    this.#job = job
    this.#result = { tests: [], shared: [] }
    this.#strayErrors = []
    const hasMocks = readFileSync(job.file, 'utf8').includes('vi.mock(')
    // Modules are loaded again only if what ran while they loaded must differ.
    const loadedWith = hasMocks ? job.file : job.loadedWith
    if (loadedWith !== this.#loadedWith) {
      globalThis.__vitest_mocker__.reset()
      vi.resetModules()
    }
    this.#loadedWith = loadedWith
    const { evaluatedModules } = this.workerState
    const loaded = evaluatedModules.getModuleById(job.file)
    if (loaded) evaluatedModules.invalidateModule(loaded)
    this.workerState.filepath = job.file
    switches.turnOn(job.change)
    switches.takeReached()
    watchOver()
    const [file] = await startTests([job.file], this)
    watch = undefined
    switches.turnOn(undefined)
    vi.useRealTimers()
    const [error] = errorsIn(file)
    reportedMs = cpuMs()
    return { ...this.#result, message: error?.message, cpuMs: reportedMs - began }
  }

  #choose(file) {
    this.#tests = testsIn(file)
    const { tests } = this.#job
    if (!tests) return
    const narrow = (task) => {
      const isWanted = task.tasks ? task.tasks.filter(narrow).length : this.#tests.indexOf(task) in tests
      if (!isWanted) task.mode = 'skip'
      return isWanted
    }
    narrow(file)
  }

  async onBeforeRunTask(test) {
    await super.onBeforeRunTask(test)
    if (test.mode === 'skip') return
    const index = this.#tests.indexOf(test)
    this.#result.shared.push(...switches.takeReached())
    this.#began = { cpuMs: cpuMs(), idleMs: idleMs() }
    watchOver(index, this.#job.tests?.[index])
  }

  /** A test that waits for ever can fail without ending the worker. */
  runTask(test) {
    return new Promise((resolve, reject) => {
      watch.fail = reject
      Promise.resolve(getFn(test)()).then(resolve, reject)
    }).finally(() => {
      watch.fail = undefined
    })
  }

  async onAfterRunTask(test) {
    super.onAfterRunTask(test)
    await new Promise(setImmediate)
    const [error] = [...errorsIn(test), ...this.#strayErrors.splice(0)]
    const isSurvey = !this.#job.tests
    this.#result.tests.push({
      index: this.#tests.indexOf(test),
      name: test.name,
      message: error && String(error.message ?? error),
      cpuMs: cpuMs() - this.#began.cpuMs,
      idleMs: idleMs() - this.#began.idleMs,
      reached: isSurvey ? switches.takeReached() : undefined,
    })
    watchOver()
    if (error && !isSurvey) for (const other of this.#tests) if (!other.result) other.mode = 'skip'
  }
}
