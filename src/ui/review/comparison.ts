import { equal } from '../../core/json.js'
import { element } from '../dom.js'
import { withoutLocalIds } from '../names.js'
import type { Strings } from '../strings/strings.js'
import { hasTheirs, type LabelledField, textOf } from './fields.js'
import type { Question } from './question.js'

type Side = 'base' | 'mine' | 'theirs'

const CHANGED_BY = { mine: 'changedByMine', theirs: 'changedByTheirs', both: 'changedByBoth' } as const

/** Marks the lines that `reference` lacks, so that one edit stands out in a long text. */
function markNewLines(text: string, reference: string): (Node | string)[] {
  const known = new Set(reference.split(/\r?\n/))
  const runs: { isNew: boolean; text: string }[] = []
  for (const line of text.split(/(?<=\n)/)) {
    const isNew = !known.has(line.replace(/\r?\n$/, ''))
    const run = runs.at(-1)
    if (run?.isNew === isNew) run.text += line
    else runs.push({ isNew, text: line })
  }
  return runs.map((run) => (run.isNew ? element('mark', {}, run.text) : run.text))
}

function createValue(field: LabelledField, side: Side, sides: Side[], strings: Strings): HTMLElement {
  const value = field[side]
  const other = side === 'mine' ? 'theirs' : 'mine'
  const reference = sides.includes('base') ? 'base' : sides.includes(other) ? other : side
  const box = element('div', { class: 'value', part: `value value-${side}`, dir: 'auto' })
  const shown = (version: unknown): string =>
    field.labelOf(version) ?? withoutLocalIds(textOf(version), strings)
  if (shown(value) === '') {
    box.append(element('span', { class: 'note' }, value === '' ? strings.empty : strings.absent))
  } else {
    box.append(...markNewLines(shown(value), shown(field[reference])))
  }
  return element('dd', {}, box)
}

/** One field's versions, side by side where there is room. */
export function createComparison(
  field: LabelledField,
  { versions, deletes, isProposal, sideNames }: Question,
  strings: Strings,
  heading: 'h3' | 'h4' = 'h3',
): HTMLElement {
  const sides: Side[] = deletes ? [] : ['mine']
  // Beside a single other version, a base that equals it says nothing.
  const repeatsBase = hasTheirs(versions)
    ? deletes && equal(field.base, field.theirs)
    : !deletes && equal(field.base, field.mine)
  if (versions.base !== undefined && !repeatsBase) sides.unshift('base')
  if (hasTheirs(versions)) sides.push('theirs')
  const { changedBy, name } = field
  const createSide = (side: Side): HTMLElement =>
    element(
      'div',
      {},
      element(
        'dt',
        {},
        isProposal && side === 'mine' ? strings.proposed : { ...strings, ...sideNames }[side],
      ),
      createValue(field, side, sides, strings),
    )
  const change =
    changedBy &&
    !deletes &&
    !isProposal &&
    (!sideNames || changedBy === 'both') &&
    versions.base !== undefined &&
    element(
      'span',
      { class: 'chip', 'data-tone': changedBy === 'both' ? 'danger' : 'neutral' },
      strings[CHANGED_BY[changedBy]],
    )
  return element(
    'div',
    { class: 'field', part: 'field' },
    element('div', { class: 'top' }, element(heading, {}, name), change),
    element('dl', {}, ...sides.map(createSide)),
  )
}

/** Scrolls each long value to its first change, and lets the keyboard scroll it. Needs layout. */
export function revealChanges(root: HTMLElement): void {
  for (const box of root.querySelectorAll<HTMLElement>('.value')) {
    if (box.scrollHeight <= box.clientHeight) continue
    box.tabIndex = 0
    // The base has no marks. Up to their first, it is the same text as its neighbours.
    const change = box.querySelector('mark') ?? box.closest('dl')?.querySelector('mark')
    box.scrollTop = (change?.offsetTop ?? 0) - box.clientHeight / 3
  }
}
