import { demand } from '../core/errors.js'
import type { Outbox } from './api.js'
import type { Context } from './context.js'
import type { Runner } from './runner.js'
import type { Views } from './views.js'

/** What the features that are imported apart from `createOutbox` need of an outbox. */
export interface Inside {
  context: Context
  runner: Runner
  views: Views
}

export const insides = new WeakMap<Outbox, Inside>()

export function insideOf(outbox: Outbox): Inside {
  const inside = insides.get(outbox)
  demand(inside, 'This is not an outbox from createOutbox()')
  return inside
}
