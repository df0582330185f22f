/** One step of a store's schema. Running it also records its version in `holdpost_schema`. */
export interface Migration {
  version: number
  sql: string
}

/** Gives the steps that a database at this version lacks, or says why it cannot be used. */
export function pendingMigrations(
  all: readonly Migration[],
  version: number,
  mayMigrate: boolean,
): Migration[] {
  const latest = all.at(-1)?.version ?? 0
  if (version > latest) {
    throw new Error(
      `The Holdpost tables are at version ${version}, but this release knows ${latest}. Upgrade it.`,
    )
  }
  if (version < latest && !mayMigrate) {
    throw new Error(
      `The Holdpost tables are at version ${version}, but this release needs ${latest}. ` +
        'Run the SQL in `migrations`, or leave out `migrate: false`.',
    )
  }
  return all.filter((migration) => migration.version > version)
}
