import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { requireProgram } from '../../../scripts/programs.mjs'
import { freePort, startProgram } from './program.js'

const configuration = (port: number, lines: string) => `
  daemon off;
  master_process off;
  pid nginx.pid;
  events {}
  http {
    access_log off;
    ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((use) => `${use}_temp_path ${use};`).join(' ')}
    gzip on;
    gzip_types application/json;
    server {
      listen 127.0.0.1:${port};
      ${lines}
    }
  }`

/** With gzip, the `lines` of its server block, and otherwise its defaults. Gives its port. */
export async function startNginx(
  folder: string,
  upstreamPort: number,
  lines = `location / { proxy_pass http://127.0.0.1:${upstreamPort}; }`,
): Promise<number> {
  const port = await freePort()
  await writeFile(join(folder, 'nginx.conf'), configuration(port, lines))
  await startProgram(folder, port, requireProgram('nginx'), [
    '-p',
    folder,
    '-c',
    'nginx.conf',
    '-e',
    'stderr',
  ])
  return port
}
