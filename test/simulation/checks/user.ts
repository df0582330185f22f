import { ENDPOINT, PROBE } from '../servers/http.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Exchange, Operation } from './facts.js'

const ASK_TO_SEND_MS = 1000

/** 7b. A write leaves only with proof of its user, and takes effect as nobody else. */
export class UserCheck implements Check {
  constructor(readonly world: World) {}

  sent(
    { account, guarantee, name }: Operation,
    { request: { user }, tab, at }: Exchange,
    tried?: string,
  ): void {
    const { world } = this
    if (account.device.accounts.size > 1) world.count('checked: write after a user switch')
    if (guarantee === 'holdpost' || tried) return
    if (tab.signIn === 'cookie') world.fail('user', `${name} left with no proof of its user`)
    if (!user || user === account.user) return
    if (at - account.device.switchedAt <= ASK_TO_SEND_MS) world.excuse('user: switch in the last second')
    else world.fail('user', `${name} of ${account.user} went out as ${user}`)
  }

  left({ request: { method, target, user }, tab, at, name }: Exchange): void {
    const isRead =
      method === 'GET' &&
      target.startsWith('/api/') &&
      !target.startsWith(ENDPOINT) &&
      !target.startsWith(PROBE)
    if (!isRead || !user || user === tab.account.user || tab.signIn !== 'currentUser') return
    if (at - tab.device.switchedAt <= ASK_TO_SEND_MS) this.world.excuse('user: switch in the last second')
    else this.world.fail('user', `${name} reads ${target} for ${tab.account.user} as ${user}`)
  }

  tookEffect({ operation: { account, guarantee, name }, request }: Effect): void {
    const { user } = request
    if ((guarantee === 'holdpost' || request.try) && user !== account.user) {
      this.world.fail('user', `${name} of ${account.user} took effect as ${user}`)
    }
  }
}
