import { exportQueue, type Outbox } from '../../index.js'
import { download } from '../files.js'

export async function downloadExport(outbox: Outbox): Promise<void> {
  download(new Blob([await exportQueue(outbox)], { type: 'application/json' }), 'outbox.json')
}
