import { createOutbox, type Outbox } from 'holdpost'
import { mergeText } from 'holdpost/merge-text'
import { uploads } from 'holdpost/uploads'
import { ENDPOINT } from '../shared.js'
import { authorization, user } from './session.js'

export const outbox: Outbox = createOutbox({
  name: 'workbench',
  user,
  endpoint: ENDPOINT,
  // Lets an approved proposal join edits of other lines of the same text.
  mergeText,
  capabilities: [uploads],
  headers: (context) => authorization(context.user),
})
