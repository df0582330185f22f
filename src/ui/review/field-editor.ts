import { button, element } from '../dom.js'
import type { Strings } from '../strings/strings.js'
import { type Field, textOf } from './fields.js'

export interface FieldEditor {
  node: HTMLElement
  input: HTMLTextAreaElement
  path: string[]
  value(): unknown
}

/** Edits a string as text and anything else as JSON. It starts from the side that changed the field. */
export function createFieldEditor(
  field: Field,
  name: string,
  offersSides: boolean,
  strings: Strings,
): FieldEditor {
  const input = element('textarea', { part: 'input', dir: 'auto', 'aria-label': name })
  let value: unknown
  let isText: boolean

  function take(version: unknown): void {
    value = version
    isText = typeof (version === undefined ? (field.mine ?? field.theirs) : version) === 'string'
    input.value = textOf(version)
    input.placeholder = version === undefined ? strings.absent : ''
    input.rows = Math.min(10, Math.max(2, input.value.split('\n').length + 1))
    input.setCustomValidity('')
  }

  // Only typing replaces the value: a textarea would change the line endings of a field left alone.
  input.addEventListener('input', () => {
    try {
      value = isText ? input.value : input.value.trim() === '' ? undefined : JSON.parse(input.value)
      input.setCustomValidity('')
    } catch {
      input.setCustomValidity(strings.invalidJson)
    }
  })

  function offer(side: 'mine' | 'theirs', label: string): HTMLElement {
    const node = button(`use-${side}`, () => take(field[side]), label)
    node.ariaLabel = `${label}: ${name}`
    return node
  }

  take(field.changedBy === 'theirs' ? field.theirs : field.mine)
  const sides =
    offersSides &&
    element('div', { class: 'actions' }, offer('mine', strings.useMine), offer('theirs', strings.useTheirs))
  return {
    node: element('div', { class: 'editor' }, input, sides),
    input,
    path: field.path,
    value: () => value,
  }
}
