import { listProposals } from '../../agent/index.js'
import { ignore } from '../../core/errors.js'
import type { Outbox } from '../../index.js'
import { extensionOf } from '../../outbox/extension.js'
import type { FieldEdit, FieldEdits } from './field-editor.js'

/** What is asked about: an operation's id, a draft's entity, or a proposal's id. */
export type Topic = [kind: 'review' | 'clash' | 'proposal', name: string]

interface Kept {
  topic: Topic
  edits: [path: string, edit: FieldEdit][]
}

/** Edits that are stored as they are typed, in the user's own database, so that a reload loses none. */
class StoredEdits extends Map<string, FieldEdit> {
  readonly #outbox: Outbox
  readonly #topic: Topic

  constructor(outbox: Outbox, topic: Topic) {
    super()
    this.#outbox = outbox
    this.#topic = topic
  }

  override set(path: string, edit: FieldEdit): this {
    super.set(path, edit)
    this.#store()
    return this
  }

  override clear(): void {
    if (!this.size) return
    super.clear()
    this.#store()
  }

  /** What was typed since the page loaded is newer, and stays. */
  restore({ edits }: Kept): void {
    for (const [path, edit] of edits) if (!this.has(path)) super.set(path, edit)
  }

  #store(): void {
    const key = ['edits', ...this.#topic]
    const kept: Kept = { topic: this.#topic, edits: [...this] }
    // On a full disk the edits still last as long as the page.
    extensionOf(this.#outbox)
      .write(async (tx) => (kept.edits.length ? tx.extras.put(key, kept) : tx.extras.delete(key)))
      .catch(ignore)
  }
}

interface KeptEdits {
  of(topic: Topic): FieldEdits
  /** Resolves once the edits of earlier pages are back. */
  restored: Promise<void>
}

async function isStillAsked(outbox: Outbox, [kind, name]: Topic): Promise<boolean> {
  if (kind === 'review') return (await outbox.list({ operationId: name })).length > 0
  if (kind === 'clash') return !!(await outbox.draft(name).get())?.clashes.length
  return (await listProposals(outbox)).some(({ proposalId }) => proposalId === name)
}

function openEdits(outbox: Outbox): KeptEdits {
  const all = new Map<string, StoredEdits>()
  function of(topic: Topic): StoredEdits {
    const edits = all.get(topic.join()) ?? new StoredEdits(outbox, topic)
    all.set(topic.join(), edits)
    return edits
  }
  async function restore(): Promise<void> {
    for (const kept of await extensionOf(outbox).read((tx) => tx.extras.under<Kept>(['edits']))) {
      const isAsked = await isStillAsked(outbox, kept.topic)
      of(kept.topic).restore(kept)
      if (!isAsked) of(kept.topic).clear()
    }
  }
  return { of, restored: restore().catch(ignore) }
}

const opened = new WeakMap<Outbox, KeptEdits>()

/** Shared by the page's dialogs, since a review may be opened from the panel and then from the app. */
export function keptEditsOf(outbox: Outbox): KeptEdits {
  const kept = opened.get(outbox) ?? openEdits(outbox)
  opened.set(outbox, kept)
  return kept
}
