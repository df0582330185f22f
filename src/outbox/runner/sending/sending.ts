import type { DialectRules } from '../../../core/dialects.js'
import { savedValue } from '../../../core/edits.js'
import { bodyValue, isMergePatch } from '../../../core/json.js'
import type { Write } from '../../../core/read-back.js'
import type { Payload } from '../../../core/records.js'
import type { Reply } from '../../../core/types.js'
import type { Notifier } from '../../events/notifier.js'
import type { Network } from '../../guard/exchange.js'
import type { Guard } from '../../guard/guard.js'
import type { Prober } from '../../guard/prober.js'
import type { Routes } from '../../guard/routes.js'
import type { SentOperation } from '../../options.js'
import type { HttpRequest } from '../../ports.js'
import { baseValueOf } from '../../queue/chains.js'
import type { Freezer } from '../../queue/refreeze.js'
import type { Database } from '../../store/database.js'
import type { Callers } from '../callers.js'
import type { Flight, Outgoing } from '../flights.js'
import { bodyOf } from './requests.js'

/** What it takes to carry out a flight. */
export interface Courier extends Network {
  ports: Network['ports'] & Freezer['ports']
  database: Database
  guard: Guard
  routes: Routes
  prober: Prober
  callers: Callers
  notifier: Pick<Notifier, 'report' | 'pausedHere' | 'status'>
}

/** One operation's attempt, with the means to ask more of the server. */
export interface Sending {
  courier: Courier
  flight: Flight
  item: Outgoing
  payload: Payload
  /** The rules of the operation's dialect. An outbox that lacks them does not send it. */
  rules?: DialectRules
  signal: AbortSignal
  /** Set unless the server has just checked the user. */
  proof?: 'client'
  /** GETs the operation's URL, or another. */
  read(target?: Pick<HttpRequest, 'url' | 'headers'>): Promise<Reply>
}

export function sentOperation({ item, payload }: Sending): SentOperation {
  const { operationId, entityId, method, format, version, meta } = item.operation
  return {
    operationId,
    entityId,
    method,
    version,
    meta,
    url: item.url,
    value: bodyValue(format, bodyOf(item, payload)),
  }
}

export function writeOf(sending: Sending): Write {
  const { operation, base } = sending.item
  return {
    method: operation.method,
    value: savedValue(operation, {
      ...sending.payload,
      body: bodyOf(sending.item, sending.payload) as Payload['body'],
    }),
    base: baseValueOf(sending.payload.baseValue, base),
    isMergePatch: isMergePatch(operation),
  }
}
