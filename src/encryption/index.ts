import { demand } from '../core/errors.js'
import type { Outbox } from '../outbox/api.js'
import { extensionOf } from '../outbox/extension.js'
import type { Encryption } from '../outbox/options.js'
import type { PortWrapper } from '../outbox/parts.js'
import { encryptedPorts, encryptedStores } from './ports.js'
import { checkedSecret, type Secret } from './secret.js'
import type { SecretSource } from './store.js'

export type { Secret } from './secret.js'
export type { SecretRequest } from './store.js'

/**
 * For the `encryption` option. `getSecret` may wait for the person, and is asked again for as long as it gives
 * no secret or a wrong one.
 *
 * @example
 * createOutbox({ name: 'clinic', user: null, encryption: encryptWith(() => askForPassphrase()) })
 */
export function encryptWith(getSecret: SecretSource): Encryption {
  demand(typeof getSecret === 'function', 'encryptWith takes a function that gives the secret')
  const wrapper: PortWrapper = { wrap: (...parts) => encryptedPorts(getSecret, ...parts) }
  return wrapper
}

/** From now on only `next` opens this outbox. Tabs that have it open go on. */
export async function changeSecret(outbox: Outbox, next: Secret): Promise<void> {
  const store = encryptedStores.get(extensionOf(outbox).ports)
  demand(store, 'This outbox has no encryption option, and so no secret to change')
  await store.changeSecret(checkedSecret(next))
}
