import { equal } from '../../core/json.js'
import { hasOnlyCrlf, withCrlf } from '../../core/line-ends.js'
import type { Choice } from '../context.js'
import { button, element } from '../dom.js'
import type { Strings } from '../strings/strings.js'
import { type LabelledField, textOf } from './fields.js'

/** What the person has made of a field. */
export interface FieldEdit {
  value: unknown
  /** What they typed, while it is not valid JSON. */
  invalidText?: string
}

/** Edits by their field's path. They outlive the dialog, so that closing it loses none. */
export type FieldEdits = Map<string, FieldEdit>

export interface FieldEditor {
  node: HTMLElement
  input: HTMLTextAreaElement | HTMLSelectElement
  path: string[]
  value(): unknown
}

interface Control {
  input: FieldEditor['input']
  show(edit: FieldEdit): void
}

/** Edits a string as text and anything else as JSON. */
function createTextControl(
  field: LabelledField,
  strings: Strings,
  onEdit: (edit: FieldEdit) => void,
): Control {
  const input = element('textarea', { part: 'input', dir: 'auto' })
  let isText: boolean
  let isCrlf: boolean
  const isOneLine = ![field.base, field.mine, field.theirs].some(
    (side) => typeof side === 'string' && side.includes('\n'),
  )

  // The field stays a textarea, since a text that has one line so far may need another: Shift+Enter gives that.
  input.addEventListener('keydown', (event) => {
    if (event.key === 'Enter' && isText && isOneLine && !event.shiftKey && !event.isComposing)
      event.preventDefault()
  })

  // Only typing replaces the value: a textarea would change the line endings of a field left alone.
  input.addEventListener('input', () => {
    try {
      const text = isCrlf ? withCrlf(input.value) : input.value
      onEdit({ value: isText ? text : text.trim() === '' ? undefined : JSON.parse(text) })
      input.setCustomValidity('')
    } catch {
      onEdit({ value: null, invalidText: input.value })
      input.setCustomValidity(strings.invalidJson)
    }
  })
  return {
    input,
    show({ value, invalidText }) {
      isText = typeof (value === undefined ? (field.mine ?? field.theirs) : value) === 'string'
      isCrlf = hasOnlyCrlf(textOf(value))
      input.value = invalidText ?? textOf(value)
      input.placeholder = value === undefined ? strings.absent : ''
      input.rows = Math.min(10, Math.max(2, input.value.split('\n').length + 1))
      input.setCustomValidity(invalidText === undefined ? '' : strings.invalidJson)
    },
  }
}

function createChoiceControl(
  field: LabelledField,
  strings: Strings,
  onEdit: (edit: FieldEdit) => void,
): Control {
  const input = element('select', { part: 'input' })
  const choices: Choice[] = [...(field.choices ?? [])]
  input.addEventListener('change', () => onEdit({ value: choices[input.selectedIndex]?.value }))
  return {
    input,
    show({ value }) {
      const isShown = (choice: Choice): boolean => choice.value === value || equal(choice.value, value)
      // A value that the app does not list must not turn into the first one that it does.
      if (!choices.some(isShown)) {
        const blank = value === undefined ? strings.absent : strings.empty
        choices.push({ value, label: field.labelOf(value) ?? (textOf(value) || blank) })
      }
      input.replaceChildren(...choices.map(({ label }) => element('option', {}, label)))
      input.selectedIndex = choices.findIndex(isShown)
    },
  }
}

/** An editor for one field. It starts from an earlier edit, or else from the side that changed the field. */
export function createFieldEditor(
  field: LabelledField,
  edits: FieldEdits,
  offersSides: boolean,
  strings: Strings,
): FieldEditor {
  const key = JSON.stringify(field.path)
  const current = (): FieldEdit =>
    edits.get(key) ?? { value: field.changedBy === 'theirs' ? field.theirs : field.mine }
  const createControl = field.choices ? createChoiceControl : createTextControl
  const { input, show } = createControl(field, strings, (edit) => edits.set(key, edit))
  input.ariaLabel = field.name

  function offer(side: 'mine' | 'theirs', label: string): HTMLElement {
    function take(): void {
      edits.set(key, { value: field[side] })
      show(current())
    }
    const node = button(`use-${side}`, take, label)
    node.ariaLabel = `${label}: ${field.name}`
    return node
  }

  show(current())
  const sides =
    offersSides &&
    element('div', { class: 'actions' }, offer('mine', strings.useMine), offer('theirs', strings.useTheirs))
  return {
    node: element('div', { class: 'editor' }, input, sides),
    input,
    path: field.path,
    value: () => current().value,
  }
}
