import { createOutbox, type Outbox } from 'holdpost'
import { ENDPOINT } from '../shared.js'
import { authorization, user } from './session.js'

export const outbox: Outbox = createOutbox({
  name: 'workbench',
  user,
  endpoint: ENDPOINT,
  headers: (context) => authorization(context.user),
})
