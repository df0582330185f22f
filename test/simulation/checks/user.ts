import type { ServerRequest } from '../servers/http.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Operation } from './facts.js'

/** 7b. No write goes out as another user. */
export class UserCheck implements Check {
  constructor(readonly world: World) {}

  sent({ account, guarantee, name }: Operation, { user }: ServerRequest): void {
    if (account.device.accounts.size > 1) this.world.count('checked: write after a user switch')
    if (!user || user === account.user || guarantee === 'holdpost') return
    this.world.fail('user', `${name} of ${account.user} went out as ${user}`)
  }

  tookEffect({ operation: { account, guarantee, name }, request: { user } }: Effect): void {
    if (guarantee === 'holdpost' && user !== account.user) {
      this.world.fail('user', `${name} of ${account.user} took effect as ${user}`)
    }
  }
}
