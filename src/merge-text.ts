import { diff3Merge } from 'node-diff3'

/** Merges two edits of one text by line, or gives `undefined` where they overlap. For `mergeText`. */
export function mergeText(base: string, mine: string, theirs: string): string | undefined {
  const regions = diff3Merge(mine.split('\n'), base.split('\n'), theirs.split('\n'))
  return regions.some((region) => region.conflict)
    ? undefined
    : regions.flatMap((region) => region.ok).join('\n')
}
