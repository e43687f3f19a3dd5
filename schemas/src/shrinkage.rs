//! When a new version of a list or a database has lost too much to be believed.

/// People edit shorter lists by hand, and may well halve one.
const MIN_ENTRIES: usize = 10;

/// A download that was cut off, or a feed that is half built, is often valid as far as it goes.
pub fn check_shrinkage(old_entries: usize, new_entries: usize) -> Result<(), String> {
    if old_entries >= MIN_ENTRIES && 2 * new_entries < old_entries {
        return Err(format!(
            "it has shrunk from {old_entries} entries to {new_entries}; if that is meant, rename the file, or add #2 to the URL"
        ));
    }
    Ok(())
}
