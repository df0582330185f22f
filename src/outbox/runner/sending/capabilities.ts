import type { Reply } from '../../../core/types.js'
import type { Outbox } from '../../api.js'
import type { Capability } from '../../options.js'
import type { HttpRequest } from '../../ports.js'
import type { Verdict } from '../flights.js'
import type { Sending } from './sending.js'

/** Makes the attempts of each operation that lists its name, in place of the runner's one request. With no verdict, that request goes. */
export interface Carrier extends Capability {
  attempt(
    sending: Sending,
    send: (request: HttpRequest, bytes: number) => Promise<Reply>,
    begin: () => Promise<Verdict | undefined>,
  ): Promise<Verdict | undefined>
  opened?(outbox: Outbox): void
}

export function carrierOf({ courier, item: { operation } }: Sending): Carrier | undefined {
  return [...courier.settings.capabilities.values()].find(
    ({ name }) => Array.isArray(operation.capabilities) && operation.capabilities.includes(name),
  ) as Carrier | undefined
}
