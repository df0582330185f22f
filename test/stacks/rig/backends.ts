import { requireProgram } from '../../../scripts/programs.mjs'
import { freePort, startProgram } from './program.js'
import { createDatabase } from './sqlite.js'
import { appFile, type RunningStack } from './stack.js'

/** With a `keyStore`, express-idempotency guards its POSTs. */
export async function startExpress(folder: string, keyStore = ''): Promise<RunningStack> {
  const database = createDatabase(folder)
  const port = await freePort()
  const args = [appFile('express.mjs'), String(port), keyStore]
  return { port, database, backend: await startProgram(folder, port, process.execPath, args) }
}

let ruby: string

export async function startRails(folder: string): Promise<RunningStack> {
  ruby ??= requireProgram('rails')
  const database = createDatabase(folder)
  database.connection.exec('CREATE TABLE sessions (id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT)')
  const endSessions = () => void database.connection.exec('DELETE FROM sessions')
  const port = await freePort()
  return {
    port,
    database: { ...database, endSessions },
    backend: await startProgram(folder, port, ruby, [appFile('rails.rb'), String(port)]),
  }
}

let python: string

export async function startDjango(folder: string, views: string): Promise<RunningStack> {
  python ??= requireProgram('django')
  const database = createDatabase(folder)
  const endSessions = () => void database.connection.exec('DELETE FROM django_session')
  const port = await freePort()
  // -B leaves no compiled files in the project.
  const args = ['-B', appFile('django/serve.py'), String(port), views]
  return {
    port,
    database: { ...database, endSessions },
    backend: await startProgram(folder, port, python, args),
  }
}
