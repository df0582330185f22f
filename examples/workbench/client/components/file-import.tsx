import { useOperations } from 'holdpost/react'
import { type ChangeEvent, type ReactNode, useEffect, useState } from 'react'
import { forgetImport, importFiles, interruptedImport, type Progress } from '../imports.js'
import { outbox } from '../outbox.js'
import { useStrings } from '../strings/index.js'
import { useAction } from '../use-action.js'

/** How much of each large file the server has. */
function Uploads(): ReactNode {
  const { ui } = useStrings()
  const megabytes = (bytes: number): string =>
    (bytes / 1e6).toLocaleString(ui.locale, { style: 'unit', unit: 'megabyte', maximumFractionDigits: 1 })
  return useOperations(outbox)?.map(
    ({ operationId, meta, progress }) =>
      progress && (
        <label key={operationId} className="note upload">
          <bdi>{(meta as { name: string }).name}:</bdi>{' '}
          {ui.uploaded(megabytes(progress.sentBytes), megabytes(progress.totalBytes))}
          <progress max={progress.totalBytes} value={progress.sentBytes} />
        </label>
      ),
  )
}

export function FileImport(): ReactNode {
  const strings = useStrings()
  const [progress, setProgress] = useState<Progress>()
  const [message, run] = useAction()
  const refusals = progress?.refusals ?? []
  const busy = !!progress && !message && progress.stored + refusals.length < progress.total

  useEffect(() => {
    interruptedImport().then((found) => setProgress((current) => current ?? found), reportError)
  }, [])

  function start({ target }: ChangeEvent<HTMLInputElement>): void {
    const files = [...(target.files ?? [])]
    // Lets the same file be chosen again.
    target.value = ''
    run(() => importFiles(files, setProgress))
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
          onChange={start}
        />
      </label>
      <div className="import" role="status" aria-busy={busy}>
        {progress && <div className="note">{strings.imported(progress.stored, progress.total)}</div>}
        {refusals.map(({ name, cause }) => (
          <p key={name} className="danger">
            {cause instanceof Error ? `${name}: ${cause.message}` : `${name} ${strings[cause]}`}
          </p>
        ))}
        {message && <p className="danger">{message}</p>}
      </div>
      <Uploads />
      {!busy && refusals.length > 0 && (
        <button
          type="button"
          name="dismiss"
          onClick={() => run(() => forgetImport().then(() => setProgress(undefined)))}
        >
          {strings.dismiss}
        </button>
      )}
    </>
  )
}
