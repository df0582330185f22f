export { approve, decline, listProposals, type Proposal, propose } from './proposals.js'
export { replyOf } from './reply-of.js'
export { stopReply } from './stop-reply.js'
