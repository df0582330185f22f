import { type HoldpostError, ignore, messageOf } from '../core/errors.js'
import type { Context } from './context.js'
import { hearCommit, post, receive } from './messages.js'
import { commitOf } from './notifier.js'
import type { HostListener } from './ports.js'
import type { Runner } from './runner.js'

/** Connects the parts to each other and to the host, and starts the runner. Resolves once it has joined. */
export async function connect(context: Context, runner: Runner, role?: 'follower'): Promise<void> {
  const { ports, database, notifier, session, guard, instanceId } = context
  guard.onReady = () => runner.wake()
  context.queue.onCalled = (url) => runner.expect(url)
  session.onSignedOut = () => post(context, { signedOut: true })
  database.onCommit = (tx, changed) => {
    const commit = commitOf(tx, changed)
    if (changed) post(context, { commit, link: notifier.status.link })
    if (tx.inserted) ports.host.holdsWork()
    hearCommit(context, commit)
    if (tx.runnable) runner.hear(commit)
  }
  const listener: HostListener = {
    message: (message) => receive(context, runner, message),
    joined: () => post(context, { commit: notifier.summary() }),
    persistent: (persistent) => notifier.update({ persistent }),
    hint: (hint) => {
      if (hint === 'offline') return guard.doubt('offline')
      if (hint === 'restored') {
        // The store is asked before each attempt, and will say if the other user is still there.
        session.set({ displaced: false })
        notifier.refresh()
      }
      if (hint !== 'online') guard.hurry()
      else {
        guard.doubt('unknown')
        flush(context, runner).catch(ignore)
      }
      runner.wake()
    },
  }
  try {
    const joining = ports.host.join(instanceId, listener)
    // Where the switch cannot be stored, the earlier user's tabs must stop all the same.
    const announce = (isLatest: unknown): unknown => isLatest && post(context, { opened: true })
    // The runner need not wait for this, since every request does.
    if (!role) session.open().then(announce, announce)
    // Opens the database meanwhile, and gives `status` its counts. As a write, it takes the first claim along.
    await Promise.all([joining.then(() => runner.start()), database.write(ignore)])
    // The browser may have used up its tries at a background sync since the last visit.
    if (!role && notifier.status.pending) ports.host.holdsWork()
  } catch (error) {
    // Under server rendering, `status` stays as the browser's first render will have it.
    if ((error as HoldpostError).code === 'unsupported') return
    notifier.update({ problem: messageOf(error) })
    runner.start()
  }
}

/** Ends every lane's backoff, but no wait that the server asked for. */
export async function flush({ database, queue, guard }: Context, runner: Runner): Promise<void> {
  await queue.caughtUp()
  await database.write(async (tx) => {
    tx.saveLanes()
    const waiting = await tx.store.range('lanes', {
      byIndex: true,
      from: ['ready', tx.now],
      to: ['ready', Infinity],
    })
    for (const lane of waiting) if (lane.dueAt > lane.notBefore) tx.reopen(tx.adopt(lane))
  })
  // Only now, since a failed write would leave the probe with neither its timer nor a wake.
  guard.hurry()
  await runner.rested()
}

/** A pause is stored under this outbox's id, so that it reaches every tab and ends with this one. */
export function setPaused(context: Context, runner: Runner, joined: Promise<void>, paused: boolean): void {
  const { notifier, session, guard, database, instanceId } = context
  notifier.pausedHere = paused
  notifier.update({})
  if (!paused) {
    session.set({ signedOut: false, displaced: false })
    guard.hurry()
    if (notifier.status.pending) context.ports.host.holdsWork()
  }
  const store = async (): Promise<void> => {
    await database.write((tx) => {
      tx.meta.pausedBy = paused ? instanceId : undefined
    })
    if (!paused) post(context, { resumed: true })
  }
  void joined
    .then(store)
    .catch(ignore)
    .then(() => runner.wake())
}
