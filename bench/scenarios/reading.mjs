import { median } from '../harness/statistics.mjs'

const contender = 'holdpost-growth'
const ROUNDS = 7

export const listedRowsOf = (count) => count * 50
export const LISTS = { read: 'liveReadList', view: 'liveViewList' }

export const submitBesideList = {
  name: 'submit-beside-list',
  about: 'submit beside a very long live list, and with none',
  cases: (count) => Object.keys(LISTS).map((id) => ({ id, contender, rows: listedRowsOf(count), runs: 1 })),
  async measure(lab, { id, rows }) {
    const tab = await lab.openTab({ online: true })
    const [alone, besideList] = [[], []]
    // Compiles the code.
    await tab.call('step', 'saveRows', 100, id)
    for (let round = 0; round < ROUNDS; round++) {
      besideList.push(await tab.timed('step', 'saveRows', rows, id))
      alone.push(await tab.call('step', 'saveRows', 0))
    }
    return { besideListMs: median(besideList), aloneMs: median(alone) }
  },
}

export const LARGE_READS = { count: 20, characters: 9_000_000, rowCharacters: 200 }
/** The default of `maxReadBytes`. */
export const MAX_READ_BYTES = 16 * 2 ** 20

export const largeReads = {
  name: 'large-reads',
  about: 'the heap after twenty reads of 9 MB',
  cases: () => [{ contender, runs: 1 }],
  async measure(lab) {
    const { count, characters, rowCharacters } = LARGE_READS
    const tab = await lab.openTab({ online: true })
    await tab.call('step', 'readLists', count, characters, rowCharacters)
    return { bytes: await tab.heapBytes() }
  },
}
