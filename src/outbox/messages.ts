import type { Status } from '../core/types.js'
import type { Context } from './context.js'
import type { Commit } from './notifier.js'
import type { Runner } from './runner.js'

/** What outboxes of one name tell each other. Each is a hint: the store has the truth. */
interface Message {
  user?: string
  commit?: Commit
  link?: Status['link']
  /** Someone has just opened this name as `user`. */
  opened?: true
  signedOut?: true
  resumed?: true
  abort?: string
}

export function post({ ports, settings }: Context, message: Message): void {
  ports.host.post({ ...message, user: settings.user }, !!message.commit)
}

export function hearCommit({ chains, notifier }: Context, commit: Commit): void {
  for (const [from, to] of commit.renamed) chains.rename(from, to)
  for (const receipt of commit.receipts) chains.learn(receipt)
  notifier.hear(commit)
}

export function receive(context: Context, runner: Runner, received: unknown): void {
  const { settings, session, notifier, guard } = context
  const { user, commit, link, opened, signedOut, resumed, abort } = received as Message
  if (user !== settings.user) {
    if (opened && user && settings.user) session.set({ displaced: true })
    return
  }
  if (signedOut) session.set({ signedOut })
  if (abort) runner.abort(abort)
  if (resumed) notifier.pausedHere = false
  if (opened || resumed) {
    session.set({ signedOut: false, displaced: false })
    runner.wake()
  }
  if (!commit) return
  // The sender's traffic shows the link to the tabs that send nothing.
  if (link && link !== 'unknown' && (commit.sender || commit.receipts.some(({ response }) => response))) {
    if (link === 'online') guard.hurry()
    notifier.update({ link })
  }
  hearCommit(context, commit)
  runner.hear(commit)
}
