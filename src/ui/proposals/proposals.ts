import { listProposals, type Proposal } from '../../agent/index.js'
import { type Context, spacedRead } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatFailure } from '../format.js'
import { createRows, type Row } from '../panel/rows.js'
import { createComparison, revealChanges } from '../review/comparison.js'
import { createDialog } from '../review/dialog.js'
import { fieldsOf, labelled } from '../review/fields.js'
import type { Question } from '../review/question.js'
import { proposalQuestion } from './question.js'

const STEP = 20

interface ProposalActions {
  questionOf(proposal: Proposal): Question
  answer(question: Question, choice: 'mine' | 'theirs'): void
  edit(proposal: Proposal): void
}

function createCardContent(context: Context, proposal: Proposal, actions: ProposalActions): Node[] {
  const { strings } = context
  const question = actions.questionOf(proposal)
  const name = context.labelOf(proposal)
  const fields = fieldsOf(question).map((field) => labelled(context, field, proposal.entityId))
  const offer = (part: string, label: string, onClick: () => void): HTMLElement =>
    Object.assign(button(part, onClick, label), { ariaLabel: `${label}: ${name}` })
  const request = element('p', {}, `${proposal.method} ${proposal.url}`)
  return [
    element('h3', { dir: 'auto' }, name),
    element('p', { class: 'note', part: 'proposer' }, question.title),
    element(
      'p',
      proposal.outdated ? { class: 'warning', part: 'outdated' } : { class: 'note' },
      question.help,
    ),
    ...fields.map((field) => createComparison(field, question, strings, 'h4')),
    element(
      'details',
      { class: 'note', part: 'details' },
      element('summary', {}, strings.proposalRequest),
      request,
    ),
    element(
      'div',
      { class: 'actions' },
      offer('decline', strings.decline, () => actions.answer(question, 'theirs')),
      question.canEdit && fields.length > 0 && offer('edit', strings.edit, () => actions.edit(proposal)),
      offer('approve', strings.approve, () => actions.answer(question, 'mine')),
    ),
  ]
}

function createCard(context: Context, actions: ProposalActions): Row<Proposal> {
  const node = element('li', { part: 'proposal' })
  let drawn = ''
  return {
    node,
    draw(proposal) {
      // What is proposed never changes, so only new words are worth losing the focus and the scroll position.
      const words = JSON.stringify([
        context.strings,
        context.labelOf(proposal),
        proposal.outdated,
        proposal.recordDeleted,
      ])
      if (words === drawn) return
      drawn = words
      node.replaceChildren(...createCardContent(context, proposal, actions))
      requestAnimationFrame(() => revealChanges(node))
    },
  }
}

/** The proposals that nobody has answered, each with what it would change. */
export function createProposals(context: Context): HTMLElement {
  const { outbox } = context
  let limit = STEP
  const heading = element('h2', { id: 'heading', tabindex: '-1' })
  const message = element('p', { class: 'message', part: 'message', role: 'status' })
  const empty = element('p', { class: 'note', hidden: '' })
  // The heading takes the focus. On the next card, a second press of Enter would approve what was never read.
  const onFocusLost = (): void => heading.focus({ preventScroll: true })
  const onError = (error: unknown): void => say(formatFailure(error, context.strings))
  const dialog = createDialog(context, onFocusLost)
  // The dialog that edited a proposal closes after its answer, and would take a review in it along.
  const reviews = createDialog(context, onFocusLost)
  let listed = new Set<string>()

  /** An answer is only read out: above the next proposal, it would seem to be that one's. */
  function say(words: string, isAnswer = false): void {
    message.className = isAnswer ? 'unseen' : 'message'
    setText(message, words)
  }

  async function report(proposal: Proposal, operationId?: string): Promise<void> {
    const [operation] = operationId ? await outbox.list({ operationId }) : []
    if (operation?.review) return reviews.show(operation)
    say(`${context.labelOf(proposal)}: ${context.strings[operationId ? 'approved' : 'declined']}`, true)
  }

  const actions: ProposalActions = {
    questionOf: (proposal) =>
      proposalQuestion(context, proposal, (...answer) => report(...answer).catch(onError)),
    answer(question, choice) {
      say('')
      question.answer(choice).catch(onError)
    },
    edit(proposal) {
      const { proposalId, entityId } = proposal
      async function read(): Promise<Question | undefined> {
        const current = (await listProposals(outbox, { entityId })).find(
          (other) => other.proposalId === proposalId,
        )
        return current && actions.questionOf(current)
      }
      say('')
      dialog.ask(proposal, ['proposal', proposalId], read).catch(onError)
    },
  }
  const rows = createRows<Proposal>(
    'proposals',
    ({ proposalId }) => proposalId,
    () => createCard(context, actions),
    onFocusLost,
  )
  const more = button('more', () => {
    limit += STEP
    rows.node.focus()
    void refresh()
  })
  more.hidden = true
  const attributes = { class: 'panel', part: 'panel', 'aria-labelledby': 'heading' }
  const section = element(
    'section',
    attributes,
    heading,
    message,
    empty,
    rows.node,
    more,
    dialog.node,
    reviews.node,
  )

  async function read(): Promise<void> {
    const proposals = await listProposals(outbox)
    if (proposals.some(({ proposalId }) => !listed.has(proposalId))) say('')
    listed = new Set(proposals.map(({ proposalId }) => proposalId))
    rows.draw(proposals.slice(0, limit), context.strings.proposals)
    empty.hidden = proposals.length > 0
    more.hidden = proposals.length <= limit
  }

  const refresh = spacedRead(context, read, onError)
  context.onChange(() => {
    const { strings } = context
    section.lang = strings.locale
    setText(heading, strings.proposals)
    setText(empty, strings.emptyProposals)
    setText(more, strings.showMore)
    void refresh()
  })
  return section
}
