import { appendFile, mkdir, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { blocksOf, pageAt } from '../../package/samples.js'

export const codeOf = (page: string, language: string): string[] =>
  blocksOf(pageAt(page))
    .filter((block) => block.language === language)
    .map(({ code }) => code)

/** Adds each Python block of a page to the file that its first line names. */
export async function writePython(page: string, folder: string): Promise<void> {
  for (const code of codeOf(page, 'python')) {
    const path = join(folder, /^# (\S+\.py)\n/.exec(code)[1])
    if (await mkdir(dirname(path), { recursive: true })) await writeFile(join(path, '../__init__.py'), '')
    await appendFile(path, code)
  }
}
