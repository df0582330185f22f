/** A field worker's real load: long documents, and a day of jobs with their lines and photos. */
import { prose, randomOf } from './prose.mjs'
import { range } from './workload.mjs'

export const JOBS_ENDPOINT = '/api/holdpost-jobs'
export const SAVES = 20
export const DOCUMENTS = 5
export const DOCUMENT_BYTES = 200_000
const JOBS = 20
const LINES_PER_JOB = 5
const PATCHES_PER_JOB = 2
const PHOTOS_PER_JOB = 2
const [SMALLEST_PHOTO, LARGEST_PHOTO] = [25_000, 500_000]

export const saveAt = (number) => ({
  id: `document-${number % DOCUMENTS}`,
  body: { title: String(number), text: prose(number, DOCUMENT_BYTES) },
})

/** The day's writes in the order in which they are made. `number` names one in the server's log. */
export function fieldDay({ hasPhotos }) {
  const random = randomOf(7)
  const kinds = [
    'job',
    ...range(LINES_PER_JOB).map(() => 'line'),
    ...range(PHOTOS_PER_JOB).map(() => 'photo'),
    ...range(PATCHES_PER_JOB).map(() => 'patch'),
  ]
  const writes = range(JOBS * kinds.length).map((number) => {
    const [job, kind] = [Math.floor(number / kinds.length), kinds[number % kinds.length]]
    if (kind === 'photo')
      return {
        number,
        job,
        kind,
        size: Math.round(SMALLEST_PHOTO + random() * (LARGEST_PHOTO - SMALLEST_PHOTO)),
      }
    return { number, job, kind, text: prose(number, 100 + Math.round(random() * 500)) }
  })
  return writes.filter(({ kind }) => hasPhotos || kind !== 'photo')
}
