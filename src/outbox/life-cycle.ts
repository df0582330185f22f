import { Emitter } from '../core/emitter.js'
import { type HoldpostError, ignore } from '../core/errors.js'
import type { Message, Post } from './events/messages.js'
import { commitOf, type Notifier } from './events/notifier.js'
import type { Guard } from './guard/guard.js'
import type { Session } from './guard/session.js'
import type { Host, HostListener } from './ports.js'
import type { Queue } from './queue/queue.js'
import type { Callers } from './runner/callers.js'
import { endBackoff } from './runner/failures.js'
import { noteSignIn } from './runner/lapses.js'
import type { Runner } from './runner/runner.js'
import type { Settings } from './settings.js'
import type { Committed, Database } from './store/database.js'

export interface LifeCycleParts {
  instanceId: string
  user: Settings['user']
  host: Host
  post: Post
  database: Database
  notifier: Notifier
  queue: Queue
  session: Session
  guard: Guard
  runner: Runner
  callers: Callers
}

/** Ties an outbox to the other tabs and to the browser's events. */
export function createLifeCycle(
  {
    instanceId,
    user: ownUser,
    host,
    post,
    database,
    notifier,
    queue,
    session,
    guard,
    runner,
    callers,
  }: LifeCycleParts,
  role?: 'follower',
) {
  async function join(): Promise<void> {
    try {
      const joining = host.join(instanceId, {
        message: (message) => receive(message as Message),
        joined: () => post({ commit: notifier.summary() }),
        persistent: (persistent) => notifier.update({ persistent }),
        hint: takeHint,
      })
      // The runner need not wait for this, since every request does.
      if (!role) session.open().catch(ignore)
      // Opens the database meanwhile, and gives `status` its counts. An opening may follow a sign-in.
      await Promise.all([joining.then(() => runner.start()), database.write(noteSignIn)])
      // The browser may have used up its tries at a background sync since the last visit.
      if (!role && notifier.status.pending) host.holdsWork()
    } catch (error) {
      // Under server rendering, `status` stays as the browser's first render will have it.
      // Any other failure of the storage is the runner's to report, and to try again.
      if ((error as HoldpostError).code !== 'unsupported') runner.start()
    }
  }

  function announce(committed: Committed): void {
    const commit = commitOf(committed)
    if (commit.changed)
      post({
        commit,
        link:
          commit.receipts.some(({ response }) => response) && notifier.status.link === 'online'
            ? 'online'
            : undefined,
      })
    if (committed.news.inserted) host.holdsWork()
    notifier.hear(commit)
    if (committed.news.runnable) runner.hear(commit)
  }

  function takeHint(hint: Parameters<HostListener['hint']>[0]): void {
    if (hint === 'offline') {
      guard.doubt('offline')
      return
    }
    if (hint === 'restored') {
      session.forgetStoredUser()
      notifier.refresh()
    }
    if (hint === 'online') {
      guard.doubt('unknown')
      lifeCycle.flush().catch(ignore)
    } else {
      session.offerToConfirm()
      guard.hurry()
    }
    runner.revisit()
  }

  function receive({ user, commit, link, ...message }: Message): void {
    if (message.opened) session.hearOpening(user)
    if (message.blocked && notifier.status.ready) lifeCycle.otherIsBlocked.emit()
    if (user !== ownUser) return
    if (message.destroyed) lifeCycle.destroyed.emit()
    if (message.signedOut) session.setRefused(true)
    if (message.awaited) runner.extend(message.awaited)
    if (message.abort) runner.abort(message.abort)
    if (message.reply) callers.hand(...message.reply)
    if (message.activeUserStored) session.forgetStoredUser()
    if (message.resumed) {
      notifier.pausedHere = false
      session.setRefused(false)
      guard.hurry()
    }
    // One tab's traffic shows the link to the tabs that send nothing.
    if (link === 'offline') guard.doubt(link)
    if (link === 'online') guard.noteOnline()
    if (message.opened || message.resumed || message.activeUserStored || (link && !commit)) runner.wake()
    // Until a database's first write, each tab makes up an id for it.
    if (!commit?.version) return
    notifier.hear(commit)
    runner.hear(commit)
  }

  const lifeCycle = {
    /** Another tab has destroyed this user's outbox. */
    destroyed: new Emitter(),
    /** Another tab cannot open its storage, though this one has. */
    otherIsBlocked: new Emitter(),

    /** Ends every lane's backoff, but no wait that the server asked for. */
    async flush(): Promise<void> {
      await queue.caughtUp()
      await database.write(endBackoff)
      // Only now, since a failed write would leave the probe with neither its timer nor a wake.
      guard.hurry()
      await runner.rested()
    },

    /** A pause is stored under this outbox's id, so that it reaches every tab and ends with this one. */
    setPaused(paused: boolean): void {
      notifier.pausedHere = paused
      notifier.update({})
      if (!paused) {
        session.setRefused(false)
        session.offerToConfirm()
        guard.hurry()
        if (notifier.status.pending) host.holdsWork()
      }
      const store = async (): Promise<void> => {
        await database.write(async (tx) => {
          tx.meta.pausedBy = paused ? [...new Set([...tx.meta.pausedBy, instanceId])] : []
          if (!paused) await noteSignIn(tx)
        })
        if (!paused) post({ resumed: true })
      }
      void joined
        .then(store)
        .catch(ignore)
        .then(() => runner.wake())
    },
  }

  database.commits.listen(announce)
  const joined = join()
  return lifeCycle
}
