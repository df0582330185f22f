import { backlog, backlogLarge, open } from './backlog.mjs'
import { faults } from './faults.mjs'
import { fieldDayOnSecondLink, fieldDayOnSlowLink, longDocuments } from './field.mjs'
import { idle, size } from './footprint.mjs'
import { gatewayLink, gatewayUploads, gatewayWrite } from './gateway.mjs'
import { dirtyDrafts, keystroke, listView, reviewPage } from './growth.mjs'
import { largeReads, submitBesideList } from './reading.mjs'
import { drain, drainKeys, drainManyEntities, drainOneEntity, endToEnd } from './sending.mjs'
import { burst, submit } from './storing.mjs'
import { firstToken } from './streaming.mjs'
import { throughput } from './throughput.mjs'
import { flappingLink, secondLink, slowLink } from './weak-links.mjs'

export const SCENARIOS = [
  slowLink,
  flappingLink,
  secondLink,
  longDocuments,
  fieldDayOnSlowLink,
  fieldDayOnSecondLink,
  size,
  submit,
  burst,
  drain,
  drainOneEntity,
  drainManyEntities,
  drainKeys,
  endToEnd,
  firstToken,
  open,
  idle,
  faults,
  backlog,
  backlogLarge,
  listView,
  reviewPage,
  dirtyDrafts,
  keystroke,
  submitBesideList,
  largeReads,
  throughput,
  gatewayLink,
  gatewayWrite,
  gatewayUploads,
]
