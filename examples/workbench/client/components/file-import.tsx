import { type ChangeEvent, type ReactNode, useState } from 'react'
import { readFile } from '../read-file.js'
import { useStrings } from '../strings/index.js'
import { createDocument } from '../writes.js'

interface Progress {
  total: number
  stored: number
  refusals: string[]
}

/** Shows how many files are in the outbox. The outbox panel shows how many have reached the server. */
export function FileImport(): ReactNode {
  const strings = useStrings()
  const [progress, setProgress] = useState<Progress>()
  const busy = !!progress && progress.stored + progress.refusals.length < progress.total

  /** Gives the reason if the file is refused. */
  async function importFile(file: File): Promise<string | undefined> {
    try {
      const result = await readFile(file)
      if (typeof result === 'string') return `${file.name} ${strings[result]}`
      await createDocument(result)
      return undefined
    } catch (error) {
      return `${file.name}: ${(error as Error).message}`
    }
  }

  async function importFiles({ target }: ChangeEvent<HTMLInputElement>): Promise<void> {
    const files = [...(target.files ?? [])]
    // Lets the same file be chosen again.
    target.value = ''
    const refusals: string[] = []
    setProgress({ total: files.length, stored: 0, refusals: [] })
    for (const [index, file] of files.entries()) {
      const refusal = await importFile(file)
      if (refusal) refusals.push(refusal)
      setProgress({ total: files.length, stored: index + 1 - refusals.length, refusals: [...refusals] })
    }
  }

  return (
    <>
      <label className="button">
        {strings.importFiles}
        <input
          className="unseen"
          type="file"
          accept=".txt,.md,.markdown,text/plain,text/markdown"
          multiple
          disabled={busy}
          onChange={importFiles}
        />
      </label>
      <div className="import" role="status" aria-busy={busy}>
        {progress && (
          <label className="note">
            {strings.imported(progress.stored, progress.total)}
            <progress max={progress.total} value={progress.stored} />
          </label>
        )}
        {progress?.refusals.map((refusal) => (
          <p key={refusal} className="danger">
            {refusal}
          </p>
        ))}
      </div>
    </>
  )
}
