import { element } from '../dom.js'
import type { Strings } from '../strings/strings.js'
import { type Field, hasTheirs, textOf } from './fields.js'
import type { Question } from './question.js'

type Side = 'base' | 'mine' | 'theirs'

const CHANGED_BY = { mine: 'changedByMine', theirs: 'changedByTheirs', both: 'changedByBoth' } as const

/** Marks the lines that `reference` lacks, so that one edit stands out in a long text. */
function markNewLines(text: string, reference: string): (Node | string)[] {
  const known = new Set(reference.split('\n'))
  const runs: { isNew: boolean; text: string }[] = []
  for (const line of text.split(/(?<=\n)/)) {
    const isNew = !known.has(line.replace(/\n$/, ''))
    const run = runs.at(-1)
    if (run?.isNew === isNew) run.text += line
    else runs.push({ isNew, text: line })
  }
  return runs.map((run) => (run.isNew ? element('mark', {}, run.text) : run.text))
}

function createValue(field: Field, side: Side, sides: Side[], strings: Strings): HTMLElement {
  const value = field[side]
  const other = side === 'mine' ? 'theirs' : 'mine'
  const reference = sides.includes('base') ? 'base' : sides.includes(other) ? other : side
  const box = element('div', { class: 'value', part: `value value-${side}`, dir: 'auto' })
  if (value === undefined || value === '') {
    box.append(element('span', { class: 'note' }, value === '' ? strings.empty : strings.absent))
  } else {
    box.append(...markNewLines(textOf(value), textOf(field[reference])))
  }
  return element('div', {}, element('dt', {}, strings[side]), element('dd', {}, box))
}

/** One field's versions, side by side where there is room. */
export function createComparison(
  field: Field,
  name: string,
  versions: Question['versions'],
  strings: Strings,
): HTMLElement {
  const sides: Side[] = ['mine']
  if (versions.base !== undefined) sides.unshift('base')
  if (hasTheirs(versions)) sides.push('theirs')
  const { changedBy } = field
  const change =
    changedBy &&
    versions.base !== undefined &&
    element(
      'span',
      { class: 'chip', 'data-tone': changedBy === 'both' ? 'danger' : 'neutral' },
      strings[CHANGED_BY[changedBy]],
    )
  return element(
    'div',
    { class: 'field', part: 'field' },
    element('div', { class: 'top' }, element('h3', {}, name), change),
    element('dl', {}, ...sides.map((side) => createValue(field, side, sides, strings))),
  )
}

/** Scrolls each long value to its first change, and lets the keyboard scroll it. Needs layout. */
export function revealChanges(root: HTMLElement): void {
  for (const box of root.querySelectorAll<HTMLElement>('.value')) {
    if (box.scrollHeight <= box.clientHeight) continue
    box.tabIndex = 0
    box.scrollTop = (box.querySelector('mark')?.offsetTop ?? 0) - box.clientHeight / 3
  }
}
