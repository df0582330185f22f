import type { Operation, Outbox } from '../../index.js'
import { type Context, type Subject, spacedRead } from '../context.js'
import { createModal } from '../modal.js'
import { asProposalConflict } from '../proposals/conflict.js'
import { revealChanges } from './comparison.js'
import type { FieldEdits } from './field-editor.js'
import { createForm } from './form.js'
import { keptEditsOf, type Topic } from './kept-edits.js'
import type { Question } from './question.js'
import { clashQuestion, reviewQuestion } from './questions.js'

export interface ReviewDialog {
  node: HTMLDialogElement
  show(operation: Operation): void
  showClash(entityId: string): Promise<void>
  /** Shows what `read` gives, for as long as it gives anything. Edits are kept under `topic`. */
  ask(subject: Subject, topic: Topic, read: Asked['reread']): Promise<void>
}

interface Asked {
  subject: Subject
  edits: FieldEdits
  /** Reads the question again. It gives `undefined` once that was answered, here or in another tab. */
  reread(): Promise<Question | undefined>
}

/** The operation that has this review now. A conflict moves on to a newer save that shares it. */
async function currentReview(outbox: Outbox, shown: Operation): Promise<Operation | undefined> {
  const { operationId, entityId } = shown
  const [same] = await outbox.list({ operationId })
  if (!same || same.review) return same
  const later = await outbox.list({ entityId, needsReview: true, after: operationId })
  return later.find(({ review }) => review?.reason === 'conflict')
}

/** A proposal that shares the conflict of the saves before it holds the person's unsent words too. */
async function holdsOwnSaves(
  outbox: Outbox,
  { operationId, entityId, proposal, review }: Operation,
): Promise<boolean> {
  if (!proposal || !review?.response) return false
  const lane = await outbox.list({ entityId })
  return lane.some((other) => other.operationId < operationId && !other.proposal)
}

function questionOf({ outbox, strings }: Context, operation: Operation, isOwn = false): Question | undefined {
  const { review, proposal } = operation
  if (!review) return undefined
  const question = reviewQuestion(outbox, operation, review, strings)
  const isProposed = proposal && review.reason === 'conflict' && !isOwn
  return isProposed ? asProposalConflict(outbox, operation, review, question, strings) : question
}

export function createDialog(context: Context, onFocusLost?: () => void): ReviewDialog {
  const { outbox } = context
  const keptEdits = keptEditsOf(outbox)
  const modal = createModal(onFocusLost)
  const { node } = modal
  let open: Asked | undefined
  let drawn = ''
  const contentOf = ({ versions, help, sideNames }: Question): string =>
    JSON.stringify([versions, help, sideNames])

  function draw(asked: Asked, question: Question): void {
    open = asked
    drawn = contentOf(question)
    const form = createForm(context, { ...asked, question }, () => {
      if (form.isConnected) node.close()
    })
    modal.show(form)
    revealChanges(node)
  }

  // A choice must never apply to versions other than those on screen.
  async function keepCurrent(): Promise<void> {
    const asked = open
    if (!node.open || !asked) return
    const { subject } = asked
    const question = await asked.reread()
    if (!node.open || asked !== open) return
    if (!question) {
      asked.edits.clear()
      node.close()
    } else if (contentOf(question) !== drawn || asked.subject !== subject) draw(asked, question)
  }

  const recheck = spacedRead(context, keepCurrent, reportError)
  context.onChange(recheck)

  async function ask(subject: Subject, topic: Topic, reread: Asked['reread']): Promise<void> {
    await keptEdits.restored
    const question = await reread()
    if (question && !context.signal.aborted) draw({ subject, edits: keptEdits.of(topic), reread }, question)
  }

  return {
    node,
    show(given) {
      const question = questionOf(context, given)
      if (!question) throw new TypeError('show() takes an operation from list({ needsReview: true }).')
      const asked = {
        subject: given,
        edits: keptEdits.of(['review', given.operationId]),
        async reread(): Promise<Question | undefined> {
          const current = await currentReview(outbox, asked.subject)
          if (current && current.operationId !== asked.subject.operationId) {
            asked.subject = current
            const moved = keptEdits.of(['review', current.operationId])
            for (const [path, edit] of asked.edits) moved.set(path, edit)
            asked.edits.clear()
            asked.edits = moved
          }
          return current && questionOf(context, current, await holdsOwnSaves(outbox, current))
        },
      }
      draw(asked, question)
      void recheck()
      // An app may open the dialog as the page loads, before the stored edits are back.
      const { size } = asked.edits
      void keptEdits.restored.then(() => {
        if (open === asked && node.open && asked.edits.size > size) draw(asked, question)
      })
    },
    showClash(entityId) {
      const draft = outbox.draft(entityId)
      return ask({ entityId }, ['clash', entityId], async () => {
        const state = await draft.get()
        return state?.clashes.length ? clashQuestion(draft, state, context.strings) : undefined
      })
    },
    ask,
  }
}
