//! What each fuzz target checks, and where it starts from. Internal.

mod connections;
mod fleet;
mod handshakes;
mod recovery;
mod requests;
mod settings;
mod stored;

use std::fs;
use std::path::{Path, PathBuf};

/// The key and the time of the samples in `cli/tests/stored/`, which are among the first inputs.
const KEY: &str = "a test's key";
const NOW: u64 = 1_767_230_399_000;

/// The name of its target, its check and its first inputs.
type Parser = (&'static str, fn(&[u8]), Vec<Vec<u8>>);

/// One parser, or several small ones between which an input's first byte chooses.
pub struct Target {
    pub name: &'static str,
    pub seeds: Vec<Vec<u8>>,
    checks: Vec<fn(&[u8])>,
}

impl Target {
    /// Panics if the parser is at fault.
    pub fn check(&self, bytes: &[u8]) {
        match (&self.checks[..], bytes) {
            ([only], _) => only(bytes),
            (checks, [choice, rest @ ..]) => checks[usize::from(*choice) % checks.len()](rest),
            (_, []) => {}
        }
    }

    fn of(parsers: &[Parser]) -> Self {
        let mut seeds = Vec::new();
        for (choice, (name, _, own)) in (0..).zip(parsers) {
            assert!(!own.is_empty(), "parser {choice} of {name} has no seed");
            let start = if parsers.len() > 1 { &[choice][..] } else { &[] };
            seeds.extend(own.iter().map(|seed| [start, seed].concat()));
        }
        Self { name: parsers[0].0, seeds, checks: parsers.iter().map(|parser| parser.1).collect() }
    }
}

pub fn targets() -> Vec<Target> {
    let parsers = [
        &handshakes::parsers()[..],
        &connections::parsers(),
        &requests::parsers(),
        &settings::parsers(),
        &fleet::parsers(),
        &recovery::parsers(),
        &stored::parsers(),
    ];
    parsers.concat().chunk_by(|one, next| one.0 == next.0).map(Target::of).collect()
}

/// Those in a folder of the repository that have `part` in their names.
fn files(folder: &str, part: &str) -> Vec<Vec<u8>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let mut paths: Vec<_> = fs::read_dir(root.join(folder)).expect(folder).flatten().map(|it| it.path()).collect();
    paths.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(part)));
    paths.sort();
    paths.iter().flat_map(fs::read).collect()
}

fn seeds(texts: &[impl AsRef<[u8]>]) -> Vec<Vec<u8>> {
    texts.iter().map(|text| text.as_ref().into()).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// For a parser that takes only a path. Each thread has a folder of its own.
fn scratch_file(name: &str, bytes: &[u8]) -> PathBuf {
    thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().expect("a temporary folder"));
    let path = FOLDER.with(|folder| folder.path().join(name));
    // Overwriting a file makes ext4 flush it.
    _ = fs::remove_file(&path);
    fs::write(&path, bytes).expect("a temporary file");
    path
}

#[cfg(test)]
mod tests {
    #[test]
    fn seeds_and_damaged_copies_pass_every_targets_checks() {
        let mut random = fastrand::Rng::with_seed(1);
        for target in super::targets() {
            let seeds = &target.seeds;
            seeds.iter().for_each(|seed| target.check(seed));
            let is_large = seeds.iter().any(|seed| seed.len() > 5000);
            for seed in seeds.iter().cycle().take(if is_large { 200 } else { 2000 }) {
                let mut bytes = seed[..seed.len().min(random.usize(1..4 * seed.len()))].to_vec();
                for _ in 0..random.usize(..3) {
                    let at = random.usize(..bytes.len());
                    bytes[at] = [0, 1, 0xff, random.u8(..)][random.usize(..4)];
                }
                target.check(&bytes);
            }
        }
    }
}
