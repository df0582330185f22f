import { fileURLToPath } from 'node:url'
import { type BuildOptions, build } from 'esbuild'
import { aliases, root } from './aliases.js'

/** A file, or the source text of a module. */
export type Entry = URL | { source: string }

/** Bundles a page's or a worker's script, with `holdpost` taken from the source. */
export async function bundle(entry: Entry, options: BuildOptions = {}): Promise<string> {
  const { outputFiles } = await build({
    ...(entry instanceof URL
      ? { entryPoints: [fileURLToPath(entry)] }
      : { stdin: { contents: entry.source, loader: 'tsx', resolveDir: root } }),
    bundle: true,
    format: 'iife',
    target: 'es2022',
    jsx: 'automatic',
    alias: aliases,
    logLevel: 'silent',
    ...options,
    write: false,
  })
  return outputFiles[0].text
}
