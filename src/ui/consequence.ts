import { element } from './dom.js'
import { formatCount } from './format.js'
import type { Strings } from './strings/strings.js'

const NAMES_SHOWN = 5

/** What a choice leads to, with the names of the operations that it concerns. */
export interface Consequence {
  text: string
  names?: string[]
}

export function createConsequence({ text, names = [] }: Consequence, strings: Strings): HTMLElement {
  const hidden = names.length - NAMES_SHOWN
  const lines = names.slice(0, NAMES_SHOWN)
  if (hidden > 0) lines.push(strings.andMore(formatCount(hidden, strings)))
  const items = lines.map((line) => element('li', { dir: 'auto' }, line))
  const list = items.length > 0 && element('ul', { class: 'names' }, ...items)
  return element('div', { part: 'consequence' }, element('p', {}, text), list)
}
