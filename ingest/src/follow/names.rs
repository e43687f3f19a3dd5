//! Where a log's rotations are: beside it, and beside whatever it is or was a symbolic link to.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

const MAX_LINKS: usize = 8;
const MAX_NAMES: usize = 2 * MAX_LINKS;
/// With fewer, a number in a name is no date.
const DATE_DIGITS: usize = 8;

/// The paths that a log has had, each with no link in its folder. The present ones come last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Names(Vec<String>);

impl Names {
    /// Notes where `log` leads now.
    pub(super) fn update(&mut self, log: &Path) {
        let present: Vec<_> = hops(log).iter().filter_map(|path| path.to_str().map(String::from)).collect();
        self.0.retain(|name| !present.contains(name));
        self.0.extend(present);
        self.0.drain(..self.0.len().saturating_sub(MAX_NAMES));
    }

    /// Oldest first. A file that the link has left is one of them.
    pub(super) fn rotations(&self, log: &Path) -> io::Result<Vec<(SystemTime, PathBuf)>> {
        let present = hops(log);
        let own = &present[0];
        let mut paths: Vec<_> = beside(own)?.filter(|path| is_rotation_of(path, own)).collect();
        let earlier = self.0.iter().map(Path::new).filter(|name| !present.iter().any(|path| path == name));
        for target in earlier.chain(present[1..].iter().map(PathBuf::as_path)) {
            // Its folder may be gone, as a pod's is, or be one that can be entered but not listed.
            let files = beside(target).into_iter().flatten();
            paths.extend(files.filter(|path| is_rotation_of(path, target) || differs_in_date(path, target)));
            paths.push(target.into());
        }
        let dated = |path: PathBuf| Some((fs::metadata(&path).ok().filter(|it| it.is_file())?.modified().ok()?, path));
        let mut rotations: Vec<_> =
            paths.into_iter().filter(|path| !present.contains(path)).filter_map(dated).collect();
        rotations.sort();
        rotations.dedup();
        Ok(rotations)
    }
}

/// `log`, and then each path that its links lead to, whether or not a file is there.
fn hops(log: &Path) -> Vec<PathBuf> {
    let settled = |path: PathBuf| {
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        in_real_folder().unwrap_or(path)
    };
    let next = |link: &PathBuf| Some(settled(link.parent()?.join(link.read_link().ok()?)));
    std::iter::successors(Some(settled(log.into())), next).take(MAX_LINKS).collect()
}

fn beside(path: &Path) -> io::Result<impl Iterator<Item = PathBuf>> {
    Ok(fs::read_dir(path.parent().unwrap_or(Path::new("/")))?.flatten().map(|entry| entry.path()))
}

/// `access.log` becomes `access.log.1`, `access.log-20260101.gz` or `access-2026-01-01T12-00-00.log`. `access-2.log`
/// is another log.
pub fn is_rotation_of(path: &Path, log: &Path) -> bool {
    let digits_after = |start: Option<&std::ffi::OsStr>| {
        let rest = path.file_name()?.as_encoded_bytes().strip_prefix(start?.as_encoded_bytes())?;
        let [b'.' | b'-' | b'_', rest @ ..] = rest else { return None };
        rest.first()?.is_ascii_digit().then(|| rest.iter().filter(|byte| byte.is_ascii_digit()).count())
    };
    path.parent() == log.parent()
        && (digits_after(log.file_name()).is_some() || digits_after(log.file_stem()) >= Some(DATE_DIGITS))
}

/// cronolog names each file for its day, as in `2026-01-01-access.log`. One that is done with may be compressed.
fn differs_in_date(path: &Path, target: &Path) -> bool {
    around_date(path).is_some_and(|around| Some(around) == around_date(target))
}

fn around_date(path: &Path) -> Option<(&str, &str)> {
    let name = path.file_name()?.to_str()?;
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let year = name.as_bytes().windows(4).position(|four| four.iter().all(u8::is_ascii_digit))?;
    let (before, rest) = name.split_at(year);
    let after = rest.trim_start_matches(|letter: char| letter.is_ascii_digit() || "-_.T".contains(letter));
    let digits = rest[..rest.len() - after.len()].bytes().filter(u8::is_ascii_digit).count();
    (digits >= DATE_DIGITS).then_some((before, after))
}
