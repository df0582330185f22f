import { copyFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { requireProgram } from '../../../scripts/programs.mjs'
import { freePort, startProgram } from './program.js'
import { createDatabase } from './sqlite.js'
import { appFile, type Stack } from './stack.js'

const APACHE = requireProgram('apache')
const PHP = requireProgram('php')
const MODULES = ['mpm_event', 'authz_core', 'dir', 'mime', 'filter', 'deflate', 'proxy', 'proxy_fcgi']

const loadModule = (name: string) =>
  `LoadModule ${name}_module "${join(APACHE, `../../lib/apache2/modules/mod_${name}.so`)}"`

const apacheConfiguration = (folder: string, port: number, phpPort: number) => `
  ${MODULES.map(loadModule).join('\n')}
  ${process.getuid() === 0 ? 'User nobody\nGroup nogroup' : ''}
  ServerName 127.0.0.1
  Listen 127.0.0.1:${port}
  DefaultRuntimeDir .
  PidFile apache.pid
  ErrorLog apache.log
  TypesConfig /dev/null
  AddType text/html .html
  AddType text/javascript .js
  AddOutputFilterByType DEFLATE application/json
  DocumentRoot "${folder}/public"
  FallbackResource /index.php
  <Files index.php>
    SetHandler proxy:fcgi://127.0.0.1:${phpPort}
  </Files>`

const phpConfiguration = (port: number) => `
[global]
error_log = php.log
[notes]
listen = 127.0.0.1:${port}
pm = static
pm.max_children = 2`

export const apache: Stack = {
  lapse: 'redirect',
  firstEtag: /^"1-gzip"$/,
  rewritesEtags: true,
  async start(folder) {
    const database = createDatabase(folder)
    await copyFile(appFile('index.php'), join(folder, 'public/index.php'))

    const phpPort = await freePort()
    await writeFile(join(folder, 'php.conf'), phpConfiguration(phpPort))
    const phpFlags = ['--nodaemonize', '--allow-to-run-as-root', '-p', folder, '-y', join(folder, 'php.conf')]
    const backend = await startProgram(folder, phpPort, PHP, phpFlags)

    const port = await freePort()
    await writeFile(join(folder, 'apache.conf'), apacheConfiguration(folder, port, phpPort))
    await startProgram(folder, port, APACHE, ['-DFOREGROUND', '-d', folder, '-f', 'apache.conf'])
    return { port, database, backend, survivesCrash: true }
  },
}
