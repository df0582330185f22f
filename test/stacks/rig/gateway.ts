import { symlink, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { root } from '../../support/aliases.js'
import { bundle } from '../../support/bundle.js'
import { codeOf } from './manual.js'
import { startNginx } from './nginx.js'
import { freePort, startProgram } from './program.js'

export const GUIDE = 'docs/django.md'

const command = await bundle(new URL('../../../src/cli/main.ts', import.meta.url), {
  platform: 'node',
  format: 'esm',
  packages: 'external',
})

/** The words after `npx holdpost` in the guide's command, on this test's ports. */
function guideArguments(port: number, upstreamPort: number): string[] {
  const line = codeOf(GUIDE, 'sh')[0].split('npx holdpost ')[1]
  const onPorts = line.replace(/\b80[08]0\b/g, (given) => String(given === '8000' ? upstreamPort : port))
  return onPorts.match(/'[^']*'|[^\s\\]+/g).map((word) => word.replaceAll("'", ''))
}

/** Runs the guide's command in `folder`. Most stacks' routes have no slash at the end, and the guide's have. */
export async function startGateway(folder: string, upstreamPort: number, { keepsSlashes = false } = {}) {
  await writeFile(join(folder, 'holdpost.mjs'), command)
  await symlink(join(root, 'node_modules'), join(folder, 'node_modules'))
  const port = await freePort()
  const args = guideArguments(port, upstreamPort).map((word) =>
    keepsSlashes ? word : word.replace(/\/$/, ''),
  )
  return { port, ...(await startProgram(folder, port, process.execPath, ['holdpost.mjs', ...args])) }
}

/** nginx with the guide's lines, in a server block that compresses streams and has an error page. Gives its port. */
export function startGuideNginx(folder: string, gatewayPort: number): Promise<number> {
  const lines = codeOf(GUIDE, 'nginx')[0].replace(':8080', `:${gatewayPort}`)
  const surroundings = `
    gzip_types application/json text/event-stream;
    proxy_intercept_errors on;
    error_page 400 401 403 404 409 410 422 500 503 @sorry;
    location @sorry { return 200 'Sorry'; }`
  return startNginx(folder, gatewayPort, surroundings + lines)
}
