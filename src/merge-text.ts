import { diff3Merge } from 'node-diff3'
import { hasOnlyCrlf, withCrlf } from './core/line-ends.js'

function linesOf(text: string): string[] {
  return text.split(hasOnlyCrlf(text) ? '\r\n' : '\n')
}

/** Merges two edits of one text by line, or gives `undefined` where they overlap. For `mergeText`. */
export function mergeText(base: string, mine: string, theirs: string): string | undefined {
  const regions = diff3Merge(linesOf(mine), linesOf(base), linesOf(theirs))
  if (regions.some((region) => region.conflict)) return undefined
  const merged = regions.flatMap((region) => region.ok).join('\n')
  // The line ends are those of the side that changed them.
  return hasOnlyCrlf(hasOnlyCrlf(mine) === hasOnlyCrlf(base) ? theirs : mine) ? withCrlf(merged) : merged
}
