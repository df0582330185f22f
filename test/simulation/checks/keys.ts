import type { World } from '../world/world.js'
import type { Operation } from './facts.js'

/** Whether the server honours this operation's key now. Past its window, a key server is a plain one. */
export function isKeyHonoured(
  { scheduler, scenario }: World,
  { guarantee, firstSentAt }: Operation,
): boolean {
  if (guarantee !== 'key') return guarantee === 'holdpost'
  return scheduler.now - (firstSentAt ?? scheduler.now) <= scenario.retentionMs
}
