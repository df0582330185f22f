import { join } from 'node:path'
import Sqlite from 'better-sqlite3'
import { onTestFinished } from 'vitest'
import { deleteSessionFiles } from './stack.js'

// Triggers count the effects, so that no handler can forget one.
const SCHEMA = `
  PRAGMA journal_mode = WAL;
  CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, text TEXT NOT NULL, version INTEGER DEFAULT 1
  );
  CREATE TABLE photos (id INTEGER PRIMARY KEY AUTOINCREMENT, note INTEGER, name TEXT, sha256 TEXT);
  CREATE TABLE effects (effect TEXT);
  CREATE TRIGGER attached AFTER INSERT ON photos BEGIN INSERT INTO effects VALUES ('attach ' || new.name); END;
  CREATE TRIGGER created AFTER INSERT ON notes BEGIN INSERT INTO effects VALUES ('create ' || new.title); END;
  CREATE TRIGGER updated AFTER UPDATE ON notes BEGIN INSERT INTO effects VALUES ('update ' || new.title); END;
  CREATE TRIGGER deleted AFTER DELETE ON notes BEGIN INSERT INTO effects VALUES ('delete ' || old.title); END;`

/** Makes `notes.db`, and reads it on a connection of the test's own. */
export function createDatabase(folder: string) {
  const connection = new Sqlite(join(folder, 'notes.db')).exec(SCHEMA)
  onTestFinished(() => void connection.close())
  return {
    connection,
    notes: () => connection.prepare('SELECT id, title FROM notes ORDER BY id').all(),
    photos: () => connection.prepare('SELECT note, name, sha256 FROM photos ORDER BY note').all(),
    effects: () => connection.prepare('SELECT effect FROM effects ORDER BY rowid').pluck().all(),
    endSessions: () => deleteSessionFiles(folder),
  }
}
