/**
 * Every case in which a check finds its rule broken and lets it pass, with the reason. A run prints how often
 * each was used. The name begins with the check.
 */
export const EXEMPTIONS = {
  'errors: pruned before the call': 'The ledger no longer knows the operation that the app asks about.',
  'kept: identical write':
    "Without a key, another's write that left exactly this result looks like one's own.",
  'once: clock stepped back': "A step back while no tab looks hides that much of a key's window.",
  'once: given up in doubt': 'A person who sends it again after `outcome_unknown` accepts a second effect.',
  'once: key of another user':
    'Keys are scoped by user. The copy that went as another is counted under `user`.',
  'order: given up in doubt': 'A copy that was under way when the person gave up can arrive at any time.',
  'order: identical write':
    "Another's identical write settled it while a copy was under way, whose key the server had not seen.",
  'order: no key': 'A server that ignores keys cannot refuse a late copy.',
  'pace: clock jumped': 'A wait that is shared between tabs is measured by the clock.',
  'pace: tab held up': 'A freeze or a slow hook came between the decision to send and the request.',
  'pause: not stored': 'A failing disk, a freeze or a crash came before the other tabs could learn of it.',
  'pause: tab held up': 'A freeze or a slow hook came between the decision to send and the request.',
  'progress: gap between unsafe writes': 'After failures, these go at gaps of up to a quarter of an hour.',
  'refusals: copy made on the way': 'Without a key, the client never hears of a copy that the network made.',
  'revisions: two editors on one bare ETag':
    'They share a tab, and an ETag does not say which of them a save comes from.',
  'session: no probe': 'With no `probe` and no endpoint, a 403 or a redirect may concern this write alone.',
  'session: others succeeded': 'A write that alone is refused, while others succeed, goes to review.',
  'session: probe failed': 'The request that would have shown the lapse met a fault of its own.',
  'user: switch in the last second':
    'The cookie changed between the answer of `currentUser` and the request.',
}

export type Exemption = keyof typeof EXEMPTIONS
