import type { Context } from '../context.js'
import { element, setText } from '../dom.js'
import { formatCount } from '../format.js'

/** How far the queue has drained since it was last empty. */
export function createProgress(context: Context): HTMLElement {
  const bar = element('progress', { part: 'progress' })
  const text = element('span')
  const node = element('label', { class: 'progress' }, text, bar)
  let remaining = 0
  let done = 0

  context.onChange(() => {
    const { strings, outbox } = context
    const now = outbox.status.pending + outbox.status.sending
    done = now === 0 ? 0 : done + Math.max(0, remaining - now)
    remaining = now
    node.hidden = done === 0
    if (node.hidden) return
    bar.max = done + remaining
    bar.value = done
    setText(text, strings.progress(formatCount(done, strings), formatCount(done + remaining, strings)))
  })
  return node
}
