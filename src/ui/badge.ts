import type { Status } from '../index.js'
import type { Context } from './context.js'
import { element, setText } from './dom.js'
import { formatCount } from './format.js'
import type { Strings } from './strings/strings.js'

function obstacleOf(status: Status): 'needsSignIn' | 'blocked' | 'paused' | 'offline' | undefined {
  if (status.needsSignIn) return 'needsSignIn'
  if (status.paused) return 'paused'
  if (status.link === 'offline') return 'offline'
  return status.problem ? 'blocked' : undefined
}

function describe(status: Status, strings: Strings): string {
  if (!status.ready) return status.problem ? strings.blocked : strings.loading
  const obstacle = obstacleOf(status)
  const queued = status.pending + status.sending
  const queuedCount = status.sending > 0 ? strings.sendingCount : strings.waitingCount
  const parts = [
    obstacle && strings[obstacle],
    status.needsReview > 0 && strings.reviewCount(formatCount(status.needsReview, strings)),
    queued > 0 && queuedCount(formatCount(queued, strings)),
  ]
  return parts.filter(Boolean).join(' · ') || strings.allCommitted
}

function toneOf(status: Status): string {
  if (status.needsReview > 0 || status.needsSignIn || status.problem) return 'danger'
  if (status.pending + status.sending > 0 || obstacleOf(status)) return 'warning'
  return status.ready ? 'success' : 'neutral'
}

export function createBadge(context: Context, isQuiet: () => boolean): HTMLElement {
  const text = element('span', { class: 'chip', part: 'badge' })
  const announcer = element('span', { class: 'unseen', role: 'status' })
  const badge = element('span', {}, text, announcer)
  let phase: string | undefined

  context.onChange(() => {
    const { status } = context.outbox
    badge.lang = context.strings.locale
    text.dataset.tone = toneOf(status)
    setText(text, describe(status, context.strings))
    if (!status.ready) return
    // A drain changes the count hundreds of times. Only a change of phase is worth an interruption.
    const next = [obstacleOf(status), status.needsReview, status.pending + status.sending > 0].join()
    if (phase !== undefined && next !== phase && !isQuiet()) setText(announcer, text.textContent ?? '')
    phase = next
  })
  return badge
}
