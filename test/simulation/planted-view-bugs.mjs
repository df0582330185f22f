const on = (activity, rest) => ({ activities: [activity], entities: 1, obstacle: null, ...rest })
const byApp = { by: 'app', revision: true, fetchedAt: true }
const byUrl = { signIn: 'token', reads: { by: 'url' }, replicaLagMs: 0 }

/** Planted bugs in views, reads, drafts and chains. One with a `rate` breaks no rule, and raises that rate. */
export const VIEW_BUGS = {
  'follow-a-merged-save': {
    scenario: on('notes'),
    check: 'revisions',
    file: 'src/outbox/queue/review.ts',
    find: 'isUnseen ? { edited: true }',
    replace: 'false ? { edited: true }',
  },
  'chain-keeps-its-first-base': {
    scenario: on('notes'),
    rate: 'needless conflict',
    file: 'src/outbox/queue/chains.ts',
    find: 'after.committedRevision ?? revision',
    replace: 'revision',
  },
  'chain-crosses-urls': {
    scenario: on('notes', { sharesLanes: true, revisions: 'record' }),
    check: 'revisions',
    file: 'src/outbox/queue/chains.ts',
    find: '=== base ? url :',
    replace: '=== base ? operation.entityId :',
  },
  'a-token-names-no-save': {
    scenario: on('notes', { reads: byApp }),
    rate: 'needless conflict',
    file: 'src/core/bases.ts',
    find: 'follows: follows || undefined',
    replace: 'follows: undefined',
  },
  'overlay-goes-at-the-receipt': {
    scenario: on('notes'),
    rate: 'flicker',
    file: 'src/core/edits.ts',
    find: "if (receipt.outcome !== 'committed') return []",
    replace: 'return []',
  },
  'overlay-on-data-in-doubt': {
    scenario: on('counters', { faults: { 'lost reply': 0.3 } }),
    check: 'views',
    file: 'src/core/view.ts',
    find: '|| !unknown.has(edit)',
    replace: '|| true',
  },
  'a-content-hash-never-comes-back': {
    scenario: on('notes', { revisions: 'content', removes: true, reads: byApp }),
    check: 'views',
    file: 'src/core/snapshots.ts',
    find: 'mayLag(snapshot, edit) &&',
    replace: '',
  },
  'two-reads-share-a-token': {
    scenario: on('notes', { editors: 2, reads: byApp }),
    check: 'revisions',
    file: 'src/outbox/views/views.ts',
    find: 'this.#parts.ports.uuid()',
    replace: "''",
  },
  'a-save-follows-any-patch': {
    scenario: on('notes', { editors: 2, reads: byApp, faults: { 'foreign edit': 0.2 } }),
    check: 'revisions',
    file: 'src/core/view.ts',
    find: '!isOnTop && !replacesValue(edit)',
    replace: 'false',
  },
  'no-earlier-data-stands-in': {
    scenario: on('counters', { faults: { 'lost request': 0.3 } }),
    rate: 'flicker',
    file: 'src/core/view.ts',
    find: 'isCertain &&= !shown.isInDoubt',
    replace: '',
  },
  'a-read-is-not-kept': {
    scenario: on('notes', { ...byUrl, faults: { offline: 0.3 } }),
    check: 'reads',
    file: 'src/reads/reader.ts',
    find: 'if (used) notKept =',
    replace: 'if (used) false &&',
  },
  'two-urls-share-a-read': {
    scenario: on('notes', { ...byUrl, summaries: true, faults: { offline: 0.3 } }),
    check: 'revisions',
    file: 'src/reads/read-entity.ts',
    find: 'sourceOf(found.url, options.key)',
    replace: "'any'",
  },
  'a-summary-stands-in': {
    scenario: on('notes', {
      summaries: true,
      reads: { ...byApp, revision: false },
      faults: { 'lost reply': 0.3 },
    }),
    check: 'views',
    file: 'src/outbox/views/views.ts',
    find: 'name in Object(value)',
    replace: 'true',
  },
  'last-tab-wins-a-draft': {
    scenario: on('drafts'),
    check: 'drafts',
    file: 'src/core/drafts.ts',
    find: 'const displaced = isDirty(draft)',
    replace: 'const displaced = false',
  },
  'a-blind-draft-has-no-condition': {
    scenario: on('drafts', { typesEarly: true }),
    check: 'revisions',
    file: 'src/outbox/drafts/save.ts',
    find: 'isBlind(base) ? null :',
    replace: 'isBlind(base) ? undefined :',
  },
  'a-draft-forgets-other-editors-saves': {
    scenario: on('drafts', { editors: 2, devices: 1 }),
    rate: 'needless conflict',
    file: 'src/core/drafts.ts',
    find: 'if (!save || save.number',
    replace: 'if (true || save.number',
  },
}
