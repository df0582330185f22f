import { execFileSync, spawnSync } from 'node:child_process'
import { mkdir, mkdtemp } from 'node:fs/promises'
import { join } from 'node:path'
import { aliases, root } from '../support/aliases.js'
import { bundle, type Entry } from '../support/bundle.js'
import { removeFolder } from '../support/scratch.js'

/** The last commit that stores format 1. */
const RELEASED_COMMIT = '76ec619'
/** The first release of format 2. */
export const FORMAT_2_COMMIT = '82991e9'

/** Copies `paths` out of the released commit. The caller removes `folder`. */
export async function checkOutReleased(paths: string[], commit = RELEASED_COMMIT) {
  const archive = spawnSync('git', ['archive', commit, ...paths], { cwd: root, maxBuffer: 2 ** 28 })
  if (archive.status !== 0) {
    throw new Error(
      `These tests build the released code from commit ${commit}, which git could not read. ` +
        'Run them in a clone with its whole history (git fetch --unshallow).\n' +
        (archive.error?.message ?? archive.stderr),
    )
  }
  // Inside the project, so that the released code finds its dependencies.
  await mkdir(join(root, '.cache'), { recursive: true })
  const folder = await mkdtemp(join(root, '.cache', 'released-'))
  execFileSync('tar', ['-x', '-C', folder], { input: archive.stdout })
  const releasedAliases = Object.fromEntries(
    Object.entries(aliases).map(([name, path]) => [name, join(folder, path.slice(root.length))]),
  )
  return { folder, aliases: releasedAliases }
}

/** Bundles scripts by path, with `holdpost` taken from the released commit. */
export async function bundleReleased(
  scripts: Record<string, Entry>,
  commit?: string,
): Promise<Record<string, string>> {
  const released = await checkOutReleased(['src'], commit)
  try {
    const built = Object.entries(scripts).map(async ([path, entry]) => [
      path,
      await bundle(entry, { alias: released.aliases }),
    ])
    return Object.fromEntries(await Promise.all(built))
  } finally {
    await removeFolder(released.folder)
  }
}
