import { hashFile } from '../node/body.js'

/** A file as multer leaves it: in `buffer`, or on disk at `path`. */
interface Upload {
  fieldname: string
  originalname: string
  mimetype: string
  buffer?: Uint8Array
  path?: string
}

export interface WithUploads {
  file?: Upload
  files?: Upload[] | Record<string, Upload[]>
}

/** Leaves out what differs between two copies of a request, such as a temporary file's name. */
export function describeUploads({ file, files = [] }: WithUploads): Promise<unknown[]> {
  const uploads = [...(file ? [file] : []), ...Object.values(files).flat()]
  return Promise.all(
    uploads.map(async ({ fieldname, originalname, mimetype, buffer, path }) => {
      const content = buffer ?? (path && (await hashFile(path)))
      if (!content) throw new TypeError("Holdpost reads uploads only from multer's memory or disk storage.")
      return [fieldname, originalname, mimetype, content]
    }),
  )
}
