import type { Resolution } from '../../index.js'
import { button, element, setText } from '../dom.js'
import { formatFailure } from '../format.js'
import type { Strings } from '../strings/strings.js'
import { createComparison } from './comparison.js'
import { createFieldEditor, type FieldEditor } from './field-editor.js'
import { fieldsOf, hasTheirs, withField } from './fields.js'
import type { Question } from './question.js'

export interface Names {
  subject: string
  ofField(path: string[]): string | undefined
}

/** The dialog's content: the versions, and the three ways out. */
export function createForm(
  question: Question,
  names: Names,
  strings: Strings,
  close: () => void,
): HTMLElement {
  const { versions } = question
  const fields = fieldsOf(versions).map((field) => {
    const name = names.ofField(field.path) ?? (field.path.join(' › ') || strings.content)
    return { field, name, node: createComparison(field, name, versions, strings) }
  })
  const failure = element('p', { class: 'message', part: 'message', role: 'alert' })
  const actions = element('div', { class: 'actions' })
  let editors: FieldEditor[] = []
  let answering = false

  async function answer(resolution: Resolution): Promise<void> {
    if (answering) return
    answering = true
    try {
      await question.answer(resolution)
      close()
    } catch (error) {
      setText(failure, formatFailure(error, strings))
      answering = false
    }
  }

  function startEditing(): void {
    editors = fields.map(({ field, name, node }) => {
      const editor = createFieldEditor(field, name, hasTheirs(versions), strings)
      node.append(editor.node)
      return editor
    })
    actions.replaceChildren(back, useEdited)
    editors[0]?.input.focus()
  }

  function stopEditing(): void {
    for (const editor of editors) editor.node.remove()
    actions.replaceChildren(...choices)
    edit.focus()
  }

  function answerEdited(): void {
    if (!editors.every(({ input }) => input.reportValidity())) return
    const body = editors.reduce((body, editor) => withField(body, editor.path, editor.value()), versions.mine)
    void answer({ body })
  }

  const edit = button('edit', startEditing, strings.edit)
  edit.hidden = versions.mine === undefined || fields.length === 0
  const back = button('back', stopEditing, strings.back)
  const useEdited = button('use-edited', answerEdited, strings.useEdited)
  const choices = [
    button('later', close, strings.later),
    edit,
    button('theirs', () => answer('theirs'), question.theirsLabel),
    ...(question.mineLabel ? [button('mine', () => answer('mine'), question.mineLabel)] : []),
  ]
  actions.append(...choices)

  return element(
    'div',
    { class: 'form', lang: strings.locale },
    element(
      'div',
      { class: 'body' },
      element('bdi', { class: 'note' }, names.subject),
      // Focus starts on the title, so that a stray Enter chooses nothing.
      element('h2', { id: 'title', tabindex: '-1', autofocus: '' }, question.title),
      element('p', { id: 'help' }, question.help),
      question.explanation &&
        element('blockquote', { part: 'explanation', dir: 'auto' }, question.explanation),
      fields.length === 0 && hasTheirs(versions) && element('p', { class: 'note' }, strings.noDifference),
      ...fields.map(({ node }) => node),
    ),
    element('div', { class: 'foot' }, failure, actions),
  )
}
