export const SCHEMA = `
  CREATE TABLE IF NOT EXISTS inspections (
    id serial PRIMARY KEY,
    owner text NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    site text NOT NULL,
    result text NOT NULL,
    notes text NOT NULL
  );
  CREATE INDEX IF NOT EXISTS inspections_by_owner ON inspections (owner);

  CREATE TABLE IF NOT EXISTS photos (
    id serial PRIMARY KEY,
    inspection_id integer NOT NULL REFERENCES inspections,
    type text NOT NULL,
    bytes bytea NOT NULL
  );
  CREATE INDEX IF NOT EXISTS photos_by_inspection ON photos (inspection_id);
`
