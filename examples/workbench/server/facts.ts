/** Finds ISO dates and email addresses in a text. Amounts and other dates would take a parser. */
import { MAX_TITLE_LENGTH } from '../shared.js'
import { headingOf } from '../text.js'

export const KINDS = ['dates', 'emails'] as const
export type Kind = (typeof KINDS)[number]
export type FactNames = Record<Kind, string>

// Chinese puts no space around a value, so its characters are no part of one.
const LETTER = String.raw`[[\p{L}\p{M}\p{N}]--\p{Script=Han}]`
const MAILBOX = String.raw`[${LETTER}._%+'\-]`
const HOST = String.raw`[${LETTER}\-]{1,63}`

const RULES: Record<Kind, RegExp> = {
  dates: /(?<![\d-])\d{4}-\d{2}-\d{2}(?!-?\d)/g,
  emails: new RegExp(
    String.raw`(?<!${LETTER}'?|[._%+\-])${LETTER}${MAILBOX}{0,63}@${HOST}(?:\.${HOST}){1,8}(?!\.?${LETTER})`,
    'gv',
  ),
}

const isRealDate = (date: string): boolean => new Date(date).toJSON()?.startsWith(date) ?? false

export function findFacts(text: string, kind: Kind): string[] {
  const found = [...new Set(text.match(RULES[kind]))]
  return kind === 'dates' ? found.filter(isRealDate) : found
}

/**
 * Gives the text with a line such as "» Dates: …" for each kind of fact, and the same text if those are right.
 * Such a line that holds anything but facts has the person's words in it, and stays as it is.
 */
export function withFactLines(text: string, names: FactNames, languages: FactNames[]): string {
  const isListing = (line: string, kind: Kind): boolean =>
    languages.some((language) => line.startsWith(`» ${language[kind]}: `))
  let lines = text.split('\n')
  const body = lines.filter((line) => !KINDS.some((kind) => isListing(line, kind))).join('\n')
  const added: string[] = []

  for (const kind of KINDS) {
    const isOurs = (line: string): boolean =>
      isListing(line, kind) && line.slice(line.indexOf(': ') + 2) === findFacts(line, kind).join(', ')
    const theirs = lines.filter((line) => isListing(line, kind) && !isOurs(line))
    const listed = new Set(findFacts(theirs.join('\n'), kind))
    const facts = findFacts(body, kind).filter((fact) => !listed.has(fact))
    const wanted = facts.length > 0 ? [`» ${names[kind]}: ${facts.join(', ')}`] : []
    const place = lines.findIndex(isOurs)
    if (place < 0) added.push(...wanted)
    lines = lines.flatMap((line, index) => (index === place ? wanted : isOurs(line) ? [] : [line]))
  }

  const last = lines.at(-1)
  const gap = added.length > 0 && last && !last.startsWith('» ') ? [''] : []
  return [...lines, ...gap, ...added].join('\n')
}

/** The heading, or the first sentence. A full stop after a short or capitalised word, as in "Dr.", ends none. */
export function titleFor(text: string): string | undefined {
  const [sentence] = text.trim().split(/(?<= \p{Ll}{4,30})\.(?= \p{Lu})|\.?$|[!?](?= )|[。！？]/mu, 1)
  const title = (headingOf(text) ?? sentence)?.trim()
  return title && title.length <= MAX_TITLE_LENGTH ? title : undefined
}
