import type { Operation } from '../../index.js'
import { type Context, spacedRead } from '../context.js'
import { element } from '../dom.js'
import { revealChanges } from './comparison.js'
import { createForm } from './form.js'
import { clashQuestion, type Question, reviewQuestion } from './question.js'

export interface ReviewDialog {
  node: HTMLDialogElement
  show(operation: Operation): void
  showClash(entityId: string): Promise<void>
}

export function createDialog(context: Context): ReviewDialog {
  const { outbox } = context
  const node = element('dialog', { part: 'dialog', 'aria-labelledby': 'title', 'aria-describedby': 'help' })
  /** Reads the open question again. It gives `undefined` once that was answered, here or in another tab. */
  let reread: (() => Promise<Question | undefined>) | undefined
  let shown = { subject: { entityId: '' }, versions: '' }

  function draw(question: Question, subject: { entityId: string }): void {
    shown = { subject, versions: JSON.stringify(question.versions) }
    const names = {
      subject: context.labelOf(subject),
      ofField: (path: string[]) => context.fieldLabelOf(path, subject.entityId),
    }
    const form = createForm(question, names, context.strings, () => {
      if (form.isConnected) node.close()
    })
    node.replaceChildren(form)
    if (node.open) node.querySelector('h2')?.focus()
    else node.showModal()
    revealChanges(node)
  }

  // A choice must never apply to versions other than those on screen.
  async function keepCurrent(): Promise<void> {
    const asked = reread
    if (!node.open || !asked) return
    const question = await asked()
    if (!node.open || asked !== reread) return
    if (!question) node.close()
    else if (JSON.stringify(question.versions) !== shown.versions) draw(question, shown.subject)
  }

  const recheck = spacedRead(context, keepCurrent, reportError)
  context.onChange(recheck)

  return {
    node,
    show(operation) {
      const { operationId, entityId } = operation
      const ask = (current: Operation | undefined): Question | undefined =>
        current?.review && reviewQuestion(outbox, current, current.review, context.strings)
      const question = ask(operation)
      if (!question) throw new TypeError('show() takes an operation from list({ needsReview: true }).')
      reread = async () => {
        const reviews = await outbox.list({ entityId, needsReview: true })
        return ask(reviews.find((other) => other.operationId === operationId))
      }
      draw(question, operation)
      void recheck()
    },
    async showClash(entityId) {
      const draft = outbox.draft(entityId)
      async function ask(): Promise<Question | undefined> {
        const state = await draft.get()
        if (!state?.clashes.length) return undefined
        const versions = { base: state.baseValue, mine: state.value, theirs: state.clashes[0] }
        return clashQuestion(draft, versions, context.strings)
      }
      const question = await ask()
      if (!question || context.signal.aborted) return
      reread = ask
      draw(question, { entityId })
    },
  }
}
