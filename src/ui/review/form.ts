import { ignore } from '../../core/errors.js'
import type { Operation } from '../../index.js'
import { createConsequence } from '../consequence.js'
import type { Context, Subject } from '../context.js'
import { button, element, setText } from '../dom.js'
import { createFiles } from '../files.js'
import { formatCount, formatFailure } from '../format.js'
import { createModalContent } from '../modal.js'
import { namesOf } from '../names.js'
import type { Strings } from '../strings/strings.js'
import { createArrival } from './arrival.js'
import { createComparison } from './comparison.js'
import { createFieldEditor, type FieldEditor, type FieldEdits } from './field-editor.js'
import { bothChanges, fieldsOf, hasTheirs, labelled, withField, withServerFields } from './fields.js'
import type { Answer, Question } from './question.js'

function createQuote(caption: string, words: string): HTMLElement {
  const quote = element('blockquote', { part: 'explanation', dir: 'auto' }, words)
  return element('div', {}, element('p', { class: 'note' }, caption), quote)
}

function createDeveloperNote(summary: string, words: string): HTMLElement {
  const text = element('p', { lang: 'en' }, words)
  return element('details', { class: 'note', part: 'details' }, element('summary', {}, summary), text)
}

/** Says how many writes wait. The line is kept free from the start, so that no button moves when the count comes. */
function createWaitingNote({ countWaiting }: Question, strings: Strings): HTMLElement | undefined {
  if (!countWaiting) return undefined
  const note = element('p', { class: 'waiting', part: 'waiting' })
  countWaiting().then(
    (count) => count && setText(note, strings.waitingForAnswer(formatCount(count, strings))),
    ignore,
  )
  return note
}

/** Shows the operation's files. The room is kept free from the start, so that no button moves when they come. */
function createFileBox(context: Context, operation: Operation): HTMLElement {
  const box = element('div', { class: 'files' })
  void createFiles(context, operation).then((files) => (files.length ? box.append(...files) : box.remove()))
  return box
}

/** The dialog's content: the versions, and the ways out. */
export function createForm(
  context: Context,
  { question, subject, edits }: { question: Question; subject: Subject; edits: FieldEdits },
  close: () => void,
): HTMLElement {
  const { versions, arrival } = question
  const { strings } = context
  const fields = fieldsOf(question).map((plain) => {
    const field = labelled(context, plain, subject.entityId)
    return { field, node: createComparison(field, question, strings) }
  })
  const compared = element('div', { class: 'fields' }, ...fields.map(({ node }) => node))
  const failure = element('p', { class: 'message', part: 'message', role: 'alert' })
  const actions = element('div', { class: 'actions' })
  let editors: FieldEditor[] = []
  let answering = false

  async function answerBy(resolve: () => Promise<unknown>): Promise<void> {
    if (answering) return
    answering = true
    try {
      await resolve()
      edits.clear()
      close()
    } catch (error) {
      setText(failure, formatFailure(error, strings))
      answering = false
    }
  }

  const answer = (resolution: Answer): Promise<void> => answerBy(() => question.answer(resolution))

  function sayArrived({ operationId, isCreate, answer }: NonNullable<Question['arrival']>): void {
    const onChoose = (id?: string | number): void => void answerBy(() => answer(id))
    if (!isCreate) {
      onChoose()
      return
    }
    const step = createArrival(context, { operationId, entityId: subject.entityId, onChoose, onBack })
    function onBack(): void {
      step.body.replaceWith(compared)
      setText(failure, '')
      actions.replaceChildren(...choices)
      arrived?.focus()
    }
    compared.replaceWith(step.body)
    actions.replaceChildren(...step.foot)
    step.body.querySelector('h3')?.focus()
  }

  async function drop(): Promise<void> {
    const stranded = (await question.listStranded?.().catch(ignore)) ?? []
    if (!stranded.length) return answer('theirs')
    const warning = createConsequence(
      { text: strings.discardCreates, names: namesOf(context, stranded) },
      strings,
    )
    function onBack(): void {
      actions.replaceChildren(...choices)
      theirs.focus()
    }
    const confirm = button('confirm', () => answer('theirs'), strings.discardAnyway)
    actions.replaceChildren(warning, button('back', onBack, strings.back), confirm)
    // The warning takes the focus. On the button, a second press of Enter would discard what was never read.
    warning.tabIndex = -1
    warning.focus()
  }

  function showEditors(): void {
    editors = fields.map(({ field, node }) => {
      const editor = createFieldEditor(field, edits, hasTheirs(versions), {
        ...strings,
        ...question.sideNames,
      })
      node.append(editor.node)
      return editor
    })
    actions.replaceChildren(back, useEdited)
  }

  function startEditing(): void {
    showEditors()
    editors[0]?.input.focus()
  }

  function stopEditing(): void {
    for (const editor of editors) editor.node.remove()
    actions.replaceChildren(...choices)
    edit.focus()
  }

  function answerEdited(): void {
    if (!editors.every(({ input }) => input.reportValidity())) return
    const body = editors.reduce(
      (body, editor) => withField(body, editor.path, editor.value()),
      withServerFields(versions),
    )
    void answer({ body })
  }

  const edit = button('edit', startEditing, strings.edit)
  edit.hidden = !question.canEdit || versions.mine === undefined || fields.length === 0
  const back = button('back', stopEditing, strings.back)
  const useEdited = button(
    'use-edited',
    answerEdited,
    question.isProposal ? strings.approveEdited : strings.useEdited,
  )
  const arrived = arrival && button('arrived', () => sayArrived(arrival), strings.arrived)
  const theirs = button('theirs', drop, question.theirsLabel)
  const both = bothChanges(question)
  const choices = [
    button('later', close, strings.later),
    edit,
    ...(both === undefined ? [] : [button('both', () => answer({ body: both }), strings.keepBoth)]),
    theirs,
    ...(question.mineLabel ? [button('mine', () => answer('mine'), question.mineLabel)] : []),
    ...(arrived ? [arrived] : []),
  ]
  actions.append(...choices)

  const { title, help, serverWords, developerWords } = question
  const isSame = fields.length === 0 && hasTheirs(versions) && !question.deletes
  const node = createModalContent({
    locale: strings.locale,
    subject: context.labelOf(subject),
    operationId: subject.operationId,
    title,
    help: both === undefined ? help : strings.sentences([help, strings.keepBothHelp]),
    body: [
      createWaitingNote(question, strings),
      serverWords !== undefined && createQuote(strings.serverSaid, serverWords),
      developerWords !== undefined && createDeveloperNote(strings.forSupport, developerWords),
      isSame && element('p', { class: 'note' }, strings.noDifference),
      question.withFiles && createFileBox(context, question.withFiles),
      compared,
    ],
    foot: [failure, actions],
  })
  if ((edits.size > 0 || question.isProposal) && !edit.hidden) showEditors()
  return node
}
