import { setTimeout as sleep } from 'node:timers/promises'
import { Lab } from './lab.mjs'
import { Profiler } from './profiler.mjs'

const DEFAULT_RUNS = 5
/** Starting is the busiest part of a drain, so each side has a moment of its own for it. */
const STAGGER_MS = 1000

/**
 * @typedef {object} Case
 * @property {string} contender
 * @property {string} [id] Its name in the results, where the contender's is not enough.
 * @property {number} [runs] Fewer than the default, for a case that takes long.
 * @property {string} [side] Cases that mostly wait run once, with all sides at the same time.
 * @property {number} [wave] Sides of a later wave begin when the earlier ones have ended.
 */

const idOf = ({ id, contender }) => id ?? contender

function describe(figures) {
  return Object.entries(figures)
    .map(([name, value]) => `${name} ${Number.isInteger(value) ? value : value.toFixed(2)}`)
    .join(', ')
}

/** Each round starts one case later, so that none always follows the same other. */
function interleave(cases, runs) {
  const runsOf = (entry) => runs ?? entry.runs ?? DEFAULT_RUNS
  const order = []
  for (let round = 0; cases.some((entry) => round < runsOf(entry)); round++) {
    const first = round % cases.length
    order.push(...[...cases.slice(first), ...cases.slice(0, first)].filter((entry) => round < runsOf(entry)))
  }
  return order
}

/** Holds each side until all have arrived, so that none is timed while another still prepares. */
function createGate(sides) {
  const arrivals = new Map()
  const everyone = Promise.all(sides.map((side) => new Promise((resolve) => arrivals.set(side, resolve))))
  return {
    arrive: (side) => arrivals.get(side)?.(),
    async pass(side) {
      if (!arrivals.has(side)) return
      this.arrive(side)
      await everyone
      await sleep(sides.indexOf(side) * STAGGER_MS)
    },
  }
}

/** Gives `{ [case]: { samples, error } }`. A case that fails keeps no figures, and the others go on. */
export async function runCases(scenario, cases, { runs, profile, scriptFolder }) {
  const results = Object.fromEntries(cases.map((entry) => [idOf(entry), { samples: [] }]))
  const profilers = new Map(
    profile
      ? cases.map((entry) => [entry, new Profiler(`${scenario.name}.${idOf(entry)}`, scriptFolder)])
      : [],
  )

  async function takeInOneLab(order, gate = createGate([])) {
    let lab
    for (const entry of order) {
      const id = idOf(entry)
      if (results[id].error) continue
      const turn = {
        round: results[id].samples.length,
        startTogether: () => gate.pass(entry.side),
        scriptFolder,
      }
      const measure = () => scenario.measure(lab, entry, turn)
      try {
        if (scenario.needsBrowser !== false) lab ??= await Lab.start(scriptFolder)
        const figures = await (lab ? lab.sample(entry.contender, measure, profilers.get(entry)) : measure())
        results[id].samples.push(figures)
        console.log(`  ${id}: ${describe(figures)}`)
      } catch (error) {
        results[id] = { samples: [], error: error.message }
        console.error(`  ${id} FAILED: ${error.message}`)
        gate.arrive(entry.side)
        // Its browser or server may be dead, so the next case gets new ones.
        await lab?.close()
        lab = undefined
      }
    }
    await lab?.close()
  }

  const onSide = (side) => cases.filter((entry) => entry.side === side)
  await takeInOneLab(interleave(onSide(undefined), runs))
  const beside = cases.filter(({ side }) => side)
  for (const wave of new Set(beside.map((entry) => entry.wave))) {
    const sides = [...new Set(beside.filter((entry) => entry.wave === wave).map(({ side }) => side))]
    const gate = createGate(sides)
    await Promise.all(sides.map((side) => takeInOneLab(onSide(side), gate)))
  }
  for (const profiler of profilers.values()) profiler.print()
  return results
}
