import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const root = fileURLToPath(new URL('../..', import.meta.url))

const subpaths: Record<string, string | { default: string }> = JSON.parse(
  readFileSync(join(root, 'package.json'), 'utf8'),
).exports

/** Each public import, such as `holdpost/server`, and the source file behind it. */
export const aliases: Record<string, string> = Object.fromEntries(
  Object.entries(subpaths).map(([subpath, target]) => [
    `holdpost${subpath.slice(1)}`,
    join(
      root,
      typeof target === 'string' ? target : target.default.replace(/^\.\/dist\/(.*)\.js$/, 'src/$1.ts'),
    ),
  ]),
)
