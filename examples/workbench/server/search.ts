import type { Document, Hit } from '../shared.js'

const MAX_HITS = 5
const TITLE_WEIGHT = 3
const EXCERPT_LENGTH = 140
const EXCERPT_LEAD = 40

/** Ignores case and accents, so that "duong" finds "Đường". */
function fold(text: string): string {
  return text
    .normalize('NFD')
    .replace(/\p{Diacritic}/gu, '')
    .toLowerCase()
    .replaceAll('đ', 'd')
}

const segmenter = new Intl.Segmenter(undefined, { granularity: 'word' })

/** Leaves punctuation out, and finds the words of a script that has no spaces. */
const wordsOf = (query: string): string[] =>
  [...segmenter.segment(query)]
    .map(({ segment, isWordLike }) => (isWordLike ? fold(segment) : ''))
    .filter(Boolean)

const count = (text: string, word: string): number => text.split(word).length - 1

/** Matches the query as it was typed, signs and order too, but not inside a longer number. */
function exactly(query: string): RegExp {
  const escaped = fold(query.trim()).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  return new RegExp(String.raw`(?<!\d[.,]?)${escaped}(?![.,]?\d)`)
}

function excerptOf(text: string, words: string[], exact: RegExp): string {
  const lines = text.normalize().split('\n')
  const isExact = exact.test(fold(text))
  const placeIn = (line: string): number =>
    isExact ? fold(line).search(exact) : Math.max(...words.map((word) => fold(line).indexOf(word)))
  const line = lines.find((candidate) => placeIn(candidate) >= 0) ?? lines[0] ?? ''
  const start = line.length > EXCERPT_LENGTH ? Math.max(0, placeIn(line) - EXCERPT_LEAD) : 0
  const end = start + EXCERPT_LENGTH
  return `${start > 0 ? '…' : ''}${line.slice(start, end)}${end < line.length ? '…' : ''}`
}

/** The documents that hold every word, exact matches first. It scans them all: put your own index here. */
export function search(documents: (Document & { id: string })[], query: string): Hit[] {
  const words = wordsOf(query)
  const exact = exactly(query)
  return documents
    .flatMap((document) => {
      const [title, text] = [fold(document.title), fold(document.text)]
      const scores = words.map((word) => TITLE_WEIGHT * count(title, word) + count(text, word))
      if (scores.includes(0)) return []
      const score = scores.reduce((sum, score) => sum + score, 0)
      return [{ ...document, score, isExact: exact.test(title) || exact.test(text) }]
    })
    .filter(({ score }) => score > 0)
    .sort((a, b) => Number(b.isExact) - Number(a.isExact) || b.score - a.score)
    .slice(0, MAX_HITS)
    .map(({ id, title, text }) => ({ id, title, excerpt: excerptOf(text, words, exact) }))
}
