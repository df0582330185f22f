import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatCount } from '../format.js'
import { type Candidate, findCandidates } from './candidates.js'
import { labelled, textOf } from './fields.js'
import { fieldsIn } from './matching.js'

interface ArrivalOptions {
  operationId: string
  entityId: string
  /** Without an id, the person says that it arrived and names no record. */
  onChoose(id?: Candidate['id']): void
  onBack(): void
}

function createCandidate(
  context: Context,
  { entityId, onChoose }: ArrivalOptions,
  candidate: Candidate,
): HTMLElement {
  const { strings } = context
  const lines = Object.entries(fieldsIn(candidate.record))
    .filter(([, value]) => value !== null && value !== '')
    .map(([key, value]) => {
      const { name, labelOf } = labelled(context, { path: [key] }, entityId)
      const shown = element('dd', { dir: 'auto' }, labelOf(value) ?? textOf(value))
      return element('div', {}, element('dt', {}, name), shown)
    })
  const choose = button('this-one', () => onChoose(candidate.id), strings.thisOne)
  choose.ariaLabel = `${strings.thisOne}: ${candidate.id}`
  return element('li', { part: 'candidate' }, element('dl', {}, ...lines), choose)
}

/** The step after "It arrived" for a create, in which the person picks the record that it made. */
export function createArrival(
  context: Context,
  options: ArrivalOptions,
): { body: HTMLElement; foot: HTMLElement[] } {
  const { strings } = context
  const progress = element('p', { role: 'status' })
  const list = element('ul', { class: 'candidates' })
  const warning = element('p', { class: 'note' }, strings.arrivedUnlistedHelp)
  const again = button('look-again', look, strings.lookAgain)
  const unlisted = button('unlisted', () => options.onChoose(), strings.arrivedUnlisted)
  const heading = element('h3', { tabindex: '-1' }, strings.whichRecord)

  async function look(): Promise<void> {
    if (again.ariaDisabled === 'true') return
    again.ariaDisabled = 'true'
    unlisted.hidden = warning.hidden = true
    list.replaceChildren()
    setText(progress, strings.looking)
    const found = await findCandidates(context.outbox, options.operationId).catch(() => undefined)
    list.replaceChildren(...(found ?? []).map((candidate) => createCandidate(context, options, candidate)))
    const none = found ? strings.noRecordFound : strings.lookFailed
    setText(progress, found?.length ? strings.recordsFound(formatCount(found.length, strings)) : none)
    again.ariaDisabled = 'false'
    unlisted.hidden = warning.hidden = false
  }

  void look()
  return {
    body: element('div', { class: 'field' }, heading, progress, list),
    foot: [warning, button('back', options.onBack, strings.back), again, unlisted],
  }
}
