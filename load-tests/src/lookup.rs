use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use whorl_snapshot::internal::Folder;
use whorl_snapshot::{Ja4, Reader, Snapshot};

use crate::{Bench, analyze};

const LOOKUPS: usize = 2_000_000;

/// In the order of the traffic, which is what an edge sees.
pub(crate) fn run(bench: &Bench) -> Result<()> {
    analyze::analyze(bench)?;
    let (snapshot, folder) =
        (Snapshot::open(bench.scratch.join("analyzed"))?, Folder::new(bench.scratch.join("lookup")));
    folder.save(&snapshot)?;
    let reader = Reader::watch(folder.path())?;
    let keys: Vec<Ja4> =
        bench.workload.requests().take(LOOKUPS).map(|request| request.ja4.parse()).collect::<Result<_, _>>()?;

    let started = Instant::now();
    let found = keys.iter().filter(|key| black_box(reader.get(key)).is_some()).count();
    let nanos = started.elapsed().as_nanos() / keys.len() as u128;
    ensure!(found == keys.len(), "a fingerprint was not found");
    println!(
        "lookup: {nanos} ns on average; the snapshot has {} bytes a key",
        snapshot.as_bytes().len() / snapshot.len()
    );
    Ok(())
}
