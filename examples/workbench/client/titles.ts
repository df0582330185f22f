import { MAX_TITLE_LENGTH } from '../shared.js'

/** The Markdown heading that a text begins with. */
export function headingOf(text: string): string | undefined {
  return /^\s*#{1,6}[ \t]+(\S.*)/.exec(text)?.[1]
}

export function clipTitle(title: string): string {
  return [...title.trim()].slice(0, MAX_TITLE_LENGTH).join('')
}
