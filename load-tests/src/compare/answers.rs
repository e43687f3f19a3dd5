//! A figure counts only if both sides give the same answers.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use whorl_schemas::Signals;
use whorl_snapshot::Snapshot;

use super::peer::Generation;

/// Past this, each side estimates a distinct count with a standard error of 1.6%.
const EXACT_UP_TO: f64 = 100.0;
const TOLERANCE: f64 = 0.12;
/// For addresses and networks, Whorl's is 9%.
const SOURCE_TOLERANCE: f64 = 0.6;

/// Both are JSON lines. ClickHouse calls any key `ja4`.
pub(super) fn check_signals(theirs: &str, ours: &str) -> Result<()> {
    let theirs = rows(theirs)?;
    let ours = rows(ours)?;
    ensure!(theirs.len() == ours.len(), "ClickHouse has {} fingerprints, and Whorl {}", theirs.len(), ours.len());
    let ours: HashMap<_, _> = ours.iter().map(|row| (row["ja4"].as_str().or(row["key"].as_str()), row)).collect();
    for expected in &theirs {
        let found = ours.get(&expected["ja4"].as_str()).with_context(|| format!("Whorl lacks {expected}"))?;
        // A ratio of which the log says nothing is null on one side, and left out on the other.
        for name in Signals::NAMES.into_iter().filter(|name| !expected[name].is_null() || !found[name].is_null()) {
            let count = ["ips", "uas", "paths"].into_iter().find(|count| name.starts_with(count));
            let is_estimate = count.is_some_and(|it| expected[format!("{it}_1h")].as_f64() > Some(EXACT_UP_TO));
            // The places of estimates follow from those, and may differ by any amount.
            if !is_estimate || !name.contains("rank") && !name.contains("quantile") {
                ensure!(
                    agree(&expected[name], found[name].as_f64(), if is_estimate { TOLERANCE } else { 0.0 }),
                    "{name}: {expected}, but {found}"
                );
            }
        }
    }
    Ok(())
}

pub(super) fn check_generation(theirs: &Generation, ours: &Snapshot) -> Result<()> {
    let lines: Result<Vec<_>, _> = ours.iter().map(|signals| serde_json::to_string(&signals)).collect();
    check_signals(&theirs.signals, &lines?.join("\n"))?;
    let distinct = |expected: &Value, found: u32, tolerance| {
        agree(expected, Some(found.into()), if expected.as_f64() > Some(EXACT_UP_TO) { tolerance } else { 0.0 })
    };
    for row in rows(&theirs.pairings)? {
        let pairing = (row["ja4"].as_str().unwrap_or_default().parse()?, row["family"].as_u64().unwrap_or(0) as u8 - 1);
        let found = ours.networks_of(pairing).unwrap_or(0);
        ensure!(distinct(&row["networks"], found, TOLERANCE), "{row}, but Whorl has {found}");
    }
    for (table, name) in ["addresses", "networks"].into_iter().enumerate() {
        let expected = rows(&theirs.sources[table])?;
        let mut same = 0;
        for row in &expected {
            let Some(found) = ours.stats_of(ip_of(row["source"].as_u64().unwrap_or(0)))[table] else { continue };
            // Whorl sheds quiet addresses, so it may have missed some requests of one that became busy later.
            ensure!(Some(found.reqs.into()) <= row["reqs"].as_u64(), "{row}, but Whorl has {found:?}");
            if row["reqs"] == found.reqs {
                let ratios = [("cache", found.cache_ratio), ("post", found.post_ratio), ("error", found.error_ratio)];
                let is_same = distinct(&row["fingerprints"], found.fingerprints, SOURCE_TOLERANCE)
                    && distinct(&row["paths"], found.paths, SOURCE_TOLERANCE)
                    && ratios.iter().all(|(name, ratio)| agree(&row[name], *ratio, 0.0));
                ensure!(is_same, "{row}, but Whorl has {found:?}");
                same += 1;
            }
        }
        println!("of ClickHouse's {} busiest {name}, Whorl has {same} with the same figures", expected.len());
        ensure!(10 * same >= 9 * expected.len(), "that is too few");
    }
    Ok(())
}

fn rows(lines: &str) -> Result<Vec<Value>> {
    Ok(lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

fn agree(expected: &Value, found: Option<f64>, tolerance: f64) -> bool {
    expected
        .as_f64()
        .zip(found)
        .is_some_and(|(expected, found)| (expected - found).abs() <= tolerance * expected + 1e-8)
}

fn ip_of(source: u64) -> IpAddr {
    match source >> 32 {
        0xffff => Ipv4Addr::from_bits(source as u32).into(),
        _ => Ipv6Addr::from_bits(u128::from(source) << 64).into(),
    }
}
