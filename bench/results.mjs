import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { outputFolder } from './harness/folders.mjs'

/** The results that the docs were last written from. */
export const publishedFile = join(outputFolder, 'published.json')

export const newResultsFile = () =>
  join(outputFolder, `${new Date().toISOString().replace(/:|\..*/g, '')}.json`)

export const loadResults = (path) => JSON.parse(readFileSync(path, 'utf8'))

export function saveResults(path, results) {
  mkdirSync(outputFolder, { recursive: true })
  writeFileSync(path, JSON.stringify(results, null, 1))
}

/** The published results with a partial run's cases in place of their own. The docs say which those are. */
export function addToPublished(partial) {
  if (!existsSync(publishedFile)) return partial
  const published = loadResults(publishedFile)
  for (const [name, cases] of Object.entries(partial.scenarios)) {
    published.scenarios[name] = { ...published.scenarios[name], ...cases }
  }
  const measuredApart = new Set([...(published.measuredApart ?? []), ...Object.keys(partial.scenarios)])
  return { ...published, measuredApart: [...measuredApart] }
}
