import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import { outputFolder } from './folders.mjs'

const SAMPLING_MICROSECONDS = 250
const TOP_FUNCTIONS = 20

export const profileFolder = join(outputFolder, 'profiles')

/** For each line of a bundle, its source file, which esbuild names in a comment above the code. */
function sourcesOf(bundlePath) {
  let source = ''
  return readFileSync(bundlePath, 'utf8')
    .split('\n')
    .map((line) => {
      source = /^\/\/ (\S+\.[cm]?[jt]s)$/.exec(line)?.[1] ?? source
      return source
    })
}

function addSelfTimes(totals, { nodes, samples, timeDeltas }, bundlePath) {
  const sources = sourcesOf(bundlePath)
  const names = new Map()
  for (const { id, callFrame } of nodes) {
    const { functionName, url, lineNumber } = callFrame
    const file = url.endsWith(basename(bundlePath))
      ? sources[lineNumber]
      : url.replace(/.*node_modules\//, '')
    names.set(id, `${functionName || '(anonymous)'}  ${file}`.trim())
  }
  samples.forEach((id, index) => {
    const name = names.get(id)
    totals.set(name, (totals.get(name) ?? 0) + timeDeltas[index] / 1000)
  })
}

async function startProfile(send) {
  await send('Profiler.enable')
  await send('Profiler.setSamplingInterval', { interval: SAMPLING_MICROSECONDS })
  await send('Profiler.start')
  return async () => (await send('Profiler.stop')).profile
}

/** Milliseconds of CPU by process. IndexedDB's own work is outside the page's, so no profile shows it. */
async function readProcessTimes(browser) {
  const session = await browser.target().createCDPSession()
  const { processInfo } = await session.send('SystemInfo.getProcessInfo')
  await session.detach()
  return new Map(processInfo.map(({ id, type, cpuTime }) => [id, { type, ms: cpuTime * 1000 }]))
}

/** CPU profiles of the page and of the server, over the timed steps of one case. */
export class Profiler {
  #name
  #scriptFolder
  #steps = new Map()

  constructor(name, scriptFolder) {
    this.#name = name
    this.#scriptFolder = scriptFolder
  }

  async record({ lab, page, script, action }, step) {
    const session = await page.createCDPSession()
    const stopServer = await startProfile((...args) => lab.backend.call('inspect', ...args))
    const stopPage = await startProfile((...args) => session.send(...args))
    const before = await readProcessTimes(lab.browser)
    const result = await step()
    const after = await readProcessTimes(lab.browser)
    const [pageProfile, serverProfile] = await Promise.all([stopPage(), stopServer()])

    const totals = this.#steps.get(action) ?? {
      runs: 0,
      page: new Map(),
      server: new Map(),
      processes: new Map(),
    }
    this.#steps.set(action, totals)
    totals.runs++
    addSelfTimes(totals.page, pageProfile, join(this.#scriptFolder, `${script}.js`))
    addSelfTimes(totals.server, serverProfile, join(this.#scriptFolder, 'backend.mjs'))
    for (const [id, { type, ms }] of after) {
      totals.processes.set(type, (totals.processes.get(type) ?? 0) + ms - (before.get(id)?.ms ?? 0))
    }
    this.#save(`${action}.page`, pageProfile)
    this.#save(`${action}.server`, serverProfile)
    return result
  }

  print() {
    for (const [action, { runs, ...parts }] of this.#steps) {
      for (const [part, totals] of Object.entries(parts)) {
        const what = part === 'processes' ? "CPU time of Chromium's processes" : `self time in the ${part}`
        console.log(`\n${this.#name}, ${action}: ${what}, in ms per run`)
        const top = [...totals].sort(([, a], [, b]) => b - a).slice(0, TOP_FUNCTIONS)
        for (const [name, ms] of top) {
          if (ms / runs >= 0.5) console.log(`${(ms / runs).toFixed(1).padStart(9)}  ${name}`)
        }
      }
    }
  }

  #save(part, profile) {
    mkdirSync(profileFolder, { recursive: true })
    writeFileSync(join(profileFolder, `${this.#name}.${part}.cpuprofile`), JSON.stringify(profile))
  }
}
