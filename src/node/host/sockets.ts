/** Each open outbox listens on a socket in the directory. The system closes it when the process ends, however it ends. */
import * as fs from 'node:fs'
import { connect, createServer, type Server, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { ignore } from '../../core/errors.js'
import { makeFolder, OWNER_ONLY_FILE } from '../directory.js'

// macOS has the shortest limit on a socket's path, and Node cuts a longer one off without a word.
const MAX_PATH_BYTES = 103
const IS_WINDOWS = process.platform === 'win32'

/** `use` must bind or connect at once, as Node does for a path. */
function withAddress<Result>(path: string, use: (address: string) => Result): Result {
  if (IS_WINDOWS) return use(`\\\\.\\pipe\\holdpost-${basename(path)}`)
  if (Buffer.byteLength(path) <= MAX_PATH_BYTES) return use(path)
  const shortcut = fs.mkdtempSync(join(tmpdir(), 'hp-'))
  try {
    fs.symlinkSync(dirname(path), join(shortcut, 'd'))
    return use(join(shortcut, 'd', basename(path)))
  } finally {
    fs.rmSync(shortcut, { recursive: true })
  }
}

/** The file at `path` appears only once connections are taken, so one that refuses them is a dead outbox's. */
export function listenAt(path: string, onConnection: (socket: Socket) => void): Server {
  makeFolder(dirname(path))
  const draft = IS_WINDOWS ? path : `${path}~`
  const server = createServer(onConnection).on('error', ignore).unref()
  try {
    // Without `exclusive`, a worker of a cluster would have its primary listen for it.
    withAddress(draft, (address) => server.listen({ path: address, exclusive: true }))
    // Windows keeps pipes apart from files, so there an empty file names the pipe. Elsewhere, writing
    // one shows at once why the socket failed, which Node tells only later.
    if (IS_WINDOWS || !server.listening) fs.writeFileSync(draft, '')
    if (!server.listening) throw new Error(`its file system refuses the socket ${path}`)
    fs.chmodSync(draft, OWNER_ONLY_FILE)
    fs.renameSync(draft, path)
    return server
  } catch (error) {
    server.close()
    removeSocket(draft)
    throw error
  }
}

export function connectTo(path: string): Socket {
  return withAddress(path, (address) => connect(address)).unref()
}

export function removeSocket(path: string): void {
  try {
    fs.unlinkSync(path)
  } catch {
    // Another outbox has been first, or the next will do it.
  }
}
