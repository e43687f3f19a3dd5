//! Each minute's totals, in SQLite. A fault here costs only the longer time ranges.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::{Connection, params_from_iter};
use whorl_schemas::span::{Minute, Span};

use crate::totals::Totals;

const VERSION: u32 = 1;
/// Counting rows, and not days, means that a wrong clock cannot empty the file.
const MAX_ROWS: u32 = 31 * 1440;

pub(crate) struct TotalsFile {
    path: PathBuf,
    state: Mutex<State>,
    /// Apart from the state, so that asking for it never waits for the disk.
    trouble: Mutex<Option<String>>,
}

#[derive(Default)]
struct State {
    /// Opened at its first use, and again after a fault.
    connection: Option<Connection>,
    saved: BTreeMap<Minute, Totals>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error("it is of version {0}, but this build reads up to version {VERSION}: upgrade Whorl")]
    Newer(u32),
}

impl TotalsFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, state: Mutex::default(), trouble: Mutex::default() }
    }

    /// Why the last attempt to save failed.
    pub(crate) fn trouble(&self) -> Option<String> {
        lock(&self.trouble).clone()
    }

    /// A minute is never replaced by one with fewer requests, as after a lost journal.
    pub(crate) fn save(&self, minutes: impl Iterator<Item = (Minute, Totals)>) {
        let minutes: BTreeMap<_, _> = minutes.collect();
        let mut state = lock(&self.state);
        let State { connection, saved } = &mut *state;
        let changed = minutes.iter().filter(|(minute, totals)| saved.get(minute) != Some(totals));
        let has_new = minutes.keys().any(|minute| !saved.contains_key(minute));
        let written = self.with(connection, |connection| write(connection, changed, has_new));
        let mut trouble = lock(&self.trouble);
        match written {
            Ok(()) => {
                *saved = minutes;
                *trouble = None;
            }
            Err(cause) if trouble.as_ref() == Some(&cause) => {}
            Err(cause) => {
                tracing::warn!("no history is being kept: {cause}");
                *trouble = Some(cause);
            }
        }
    }

    /// The sums over each `step` of minutes that had requests.
    pub(crate) fn read(&self, span: Span, step: u32) -> Result<Vec<(Minute, Totals)>, String> {
        let sums = columns(|name| format!("total({name})"));
        let sql = format!("SELECT minute / ?3 * ?3, {sums} FROM totals WHERE minute BETWEEN ?1 AND ?2 GROUP BY 1");
        self.with(&mut lock(&self.state).connection, |connection| {
            let mut query = connection.prepare(&sql)?;
            let rows = query.query_map([span.oldest.0, span.newest.0, step], |row| {
                let mut totals = Totals::default();
                for (index, total) in totals.0.iter_mut().enumerate() {
                    *total = row.get(index + 1)?;
                }
                Ok((Minute(row.get(0)?), totals))
            })?;
            rows.collect()
        })
    }

    fn with<T>(
        &self,
        slot: &mut Option<Connection>,
        work: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, String> {
        let attempt = || {
            let mut connection = slot.take().map_or_else(|| open(&self.path), Ok)?;
            let result = work(&mut connection)?;
            *slot = Some(connection);
            Ok(result)
        };
        attempt().map_err(|error: Error| format!("{}: {error}", self.path.display()))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open(path: &Path) -> Result<Connection, Error> {
    let connection = Connection::open(path)?;
    let version = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version > VERSION {
        return Err(Error::Newer(version));
    }
    connection.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA user_version = {VERSION};
         CREATE TABLE IF NOT EXISTS totals (minute INTEGER PRIMARY KEY, {})",
        columns(|name| format!("{name} REAL NOT NULL"))
    ))?;
    Ok(connection)
}

fn write<'a>(
    connection: &mut Connection,
    minutes: impl Iterator<Item = (&'a Minute, &'a Totals)>,
    has_new: bool,
) -> rusqlite::Result<()> {
    let upsert = format!(
        "INSERT INTO totals VALUES (?, {}) ON CONFLICT DO UPDATE SET {} WHERE excluded.requests >= requests",
        columns(|_| "?".into()),
        columns(|name| format!("{name} = excluded.{name}")),
    );
    let transaction = connection.transaction()?;
    for (minute, totals) in minutes {
        transaction.execute(&upsert, params_from_iter([f64::from(minute.0)].iter().chain(&totals.0)))?;
    }
    if has_new {
        let surplus = "SELECT minute FROM totals ORDER BY minute DESC LIMIT 1 OFFSET ?";
        transaction.execute(&format!("DELETE FROM totals WHERE minute <= ({surplus})"), [MAX_ROWS])?;
    }
    transaction.commit()
}

fn columns(each: impl Fn(&str) -> String) -> String {
    Totals::NAMES.map(each).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(count: f64) -> Totals {
        Totals([count; Totals::NAMES.len()])
    }

    #[test]
    fn it_keeps_a_month_and_a_minute_never_shrinks() {
        let folder = tempfile::tempdir().unwrap();
        let open = || TotalsFile::new(folder.path().join("totals"));
        open().save((0..MAX_ROWS + 10).map(|minute| (Minute(minute), all(2.0))));
        open().save([(Minute(10), all(1.0)), (Minute(20), all(3.0))].into_iter());
        let read = open().read(Span { oldest: Minute(0), newest: Minute(29) }, 10);
        assert_eq!(read, Ok(vec![(Minute(10), all(20.0)), (Minute(20), all(21.0))]));
    }

    #[test]
    fn a_damaged_or_newer_file_is_named_and_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let [damaged, newer] = ["damaged", "newer"].map(|name| folder.path().join(name));
        std::fs::write(&damaged, [7; 5000]).unwrap();
        Connection::open(&newer).unwrap().pragma_update(None, "user_version", 99).unwrap();
        for (path, cause) in [(damaged, "damaged: file is not a database"), (newer, "upgrade Whorl")] {
            let before = std::fs::read(&path).unwrap();
            let file = TotalsFile::new(path.clone());
            file.save([(Minute(1), all(1.0))].into_iter());
            assert!(file.trouble().unwrap().ends_with(cause), "{:?}", file.trouble());
            assert_eq!(std::fs::read(path).unwrap(), before);
        }
    }
}
