import { HoldpostError, type Operation, type Outbox } from '../../index.js'
import type { Context } from '../context.js'
import { button, element, setText } from '../dom.js'
import { formatCount } from '../format.js'
import { namesOf } from '../names.js'
import { canSendAgain } from '../review/questions.js'
import type { Confirmation } from './confirm.js'

/**
 * A key that is equal for reviews that failed alike. A conflict has none: sending each again would overwrite
 * something unseen.
 */
function kindOf(operation: Operation): string | undefined {
  const { review } = operation
  if (!review || review.reason === 'conflict' || !canSendAgain(operation, review)) return undefined
  return [review.reason, review.cause, review.response?.status].join()
}

export async function listAlike(outbox: Outbox, example: Operation): Promise<Operation[]> {
  const kind = kindOf(example)
  return (await outbox.list({ needsReview: true })).filter((other) => kindOf(other) === kind)
}

export function alikeConfirmation(context: Context, alike: Operation[]): Confirmation {
  const { strings } = context
  const reviews = alike.flatMap(({ review }) => review ?? [])
  const mayDouble = reviews.some(({ inDoubt, cause }) => inDoubt || cause === 'task_failed')
  return {
    title: strings.sendAlikeTitle(formatCount(alike.length, strings)),
    help: strings.sentences([...new Set(reviews.map(({ cause }) => strings.causes[cause]))]),
    notes: [
      { text: mayDouble ? strings.sendAlikeInDoubt : strings.sendAlikeSafe, names: namesOf(context, alike) },
    ],
    confirmLabel: strings.sendAgain,
    keepLabel: strings.later,
  }
}

/** Sends these operations again, and gives how many went. One that another tab has answered meanwhile is left as it is. */
export async function sendAgain(outbox: Outbox, operations: Operation[]): Promise<number> {
  const results = await Promise.all(
    operations.map(({ operationId }) =>
      outbox.resolve(operationId, 'mine').catch((error: unknown) => {
        if (!(error instanceof HoldpostError && error.code === 'not_in_review')) throw error
      }),
    ),
  )
  return results.filter(Boolean).length
}

/** A button for each way in which several of the reviews on a page have failed. */
export function createAlikeButtons(context: Context, onClick: (example: Operation) => void) {
  const node = element('div')
  const lines = new Map<string, { node: HTMLElement; cause: HTMLElement; send: HTMLElement }>()

  function createLine(example: Operation) {
    const cause = element('span', { class: 'note' })
    const send = button('send-alike', () => onClick(example))
    return { node: node.appendChild(element('div', { class: 'alike' }, cause, send)), cause, send }
  }

  function draw(page: Operation[]): void {
    const { strings } = context
    const kinds = page.map(kindOf)
    const repeated = new Set(kinds.filter((kind, index) => kinds.indexOf(kind) < index))
    for (const [kind, line] of lines) {
      if (repeated.has(kind)) continue
      line.node.remove()
      lines.delete(kind)
    }
    for (const kind of repeated) {
      const example = page[kinds.indexOf(kind)]
      if (!kind || !example?.review) continue
      const line = lines.get(kind) ?? createLine(example)
      lines.set(kind, line)
      const { cause, response } = example.review
      const status = response && ` (HTTP ${response.status})`
      setText(line.cause, strings.causes[cause] + (status ?? ''))
      setText(line.send, strings.sendAlike)
      line.send.ariaLabel = `${strings.sendAlike}: ${line.cause.textContent}`
    }
  }
  return { node, draw }
}
