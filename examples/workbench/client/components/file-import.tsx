import { type ChangeEvent, type ReactNode, useState } from 'react'
import { readFile } from '../read-file.js'
import { useStrings } from '../strings/index.js'
import { createDocument } from '../writes.js'

/** Writes that are made together share one transaction. */
const FILES_AT_ONCE = 20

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

  /** Reads first and stores after, so that the documents keep the files' order. Gives the refusals. */
  async function importGroup(files: File[]): Promise<string[]> {
    const readings = files.map((file) => ({ name: file.name, reading: readFile(file) }))
    await Promise.allSettled(readings.map(({ reading }) => reading))
    const refusals = await Promise.all(
      readings.map(async ({ name, reading }) => {
        try {
          const result = await reading
          if (typeof result === 'string') return [`${name} ${strings[result]}`]
          await createDocument(result)
          return []
        } catch (error) {
          return [`${name}: ${(error as Error).message}`]
        }
      }),
    )
    return refusals.flat()
  }

  async function importFiles({ target }: ChangeEvent<HTMLInputElement>): Promise<void> {
    const files = [...(target.files ?? [])]
    // Lets the same file be chosen again.
    target.value = ''
    const total = files.length
    let refusals: string[] = []
    setProgress({ total, stored: 0, refusals })
    while (files.length > 0) {
      refusals = [...refusals, ...(await importGroup(files.splice(0, FILES_AT_ONCE)))]
      setProgress({ total, stored: total - files.length - refusals.length, refusals })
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
            <progress max={progress.total} value={progress.stored + progress.refusals.length} />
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
