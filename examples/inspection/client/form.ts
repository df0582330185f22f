import { type Inspection, RESULTS } from '../shared.js'
import { element, find } from './dom.js'

export const BLANK: Inspection = { site: '', result: 'open', notes: '' }
export const FIELDS: Record<string, string> = { site: 'Site', result: 'Result', notes: 'Notes' }

const site = find<HTMLInputElement>('[name=site]')
const result = find<HTMLSelectElement>('[name=result]')
const notes = find<HTMLTextAreaElement>('[name=notes]')

result.append(...Object.entries(RESULTS).map(([value, label]) => element('option', { value }, label)))

export function readForm(): Inspection {
  return { site: site.value, result: result.value as Inspection['result'], notes: notes.value }
}

export const nameOf = (value?: { site: string }): string => value?.site.trim() || 'No site yet'

/** Leaves equal fields alone, so that the caret stays. */
export function fillForm(value: Inspection): void {
  if (site.value !== value.site) site.value = value.site
  if (result.value !== value.result) result.value = value.result
  if (notes.value !== value.notes) notes.value = value.notes
}
