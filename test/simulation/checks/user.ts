import type { ServerRequest } from '../servers/http.js'
import type { World } from '../world/world.js'
import type { Check, Effect, Operation } from './facts.js'

const ASK_TO_SEND_MS = 1000

/** 7b. No write goes out as another user. */
export class UserCheck implements Check {
  constructor(readonly world: World) {}

  sent({ account, guarantee, name }: Operation, { user }: ServerRequest): void {
    if (account.device.accounts.size > 1) this.world.count('checked: write after a user switch')
    if (!user || user === account.user || guarantee === 'holdpost') return
    // Where the server does not check, the client can only ask and then send. With no `currentUser`,
    // it knows of a switch only once the next user's outbox has stored it.
    const { at, storedAt = Infinity } = account.device.lastSwitch
    const knownAt = this.world.scenario.signIn === 'cookie' ? storedAt : at
    if (this.world.scheduler.now - knownAt <= ASK_TO_SEND_MS) return
    this.world.fail('user', `${name} of ${account.user} went out as ${user}`)
  }

  tookEffect({ operation: { account, guarantee, name }, request: { user } }: Effect): void {
    if (guarantee === 'holdpost' && user !== account.user) {
      this.world.fail('user', `${name} of ${account.user} took effect as ${user}`)
    }
  }
}
