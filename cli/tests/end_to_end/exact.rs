//! The signals by their definitions, with sets in place of sketches and none of Whorl's code.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use serde_json::Value;
use whorl_traffic::Request;

type Row = BTreeMap<String, f64>;

/// Checks flat objects of signals against the window that ends at the Unix second `end`.
pub(crate) fn assert_signals(actual: &[Value], requests: &[Request], end: i64) {
    let mut groups = BTreeMap::<&str, Vec<&Request>>::new();
    for request in in_window(requests, end) {
        groups.entry(&request.ja4).or_default().push(request);
    }
    let order: Vec<_> = actual.iter().map(|row| (row["reqs_rank_1h"].as_u64(), row["ja4"].as_str().unwrap())).collect();
    assert!(order.is_sorted(), "rows are not by rank and then by JA4");
    assert!(order.iter().map(|(_, ja4)| ja4).collect::<BTreeSet<_>>().into_iter().eq(groups.keys()), "other keys");

    for row in actual {
        let ja4 = row["ja4"].as_str().unwrap();
        let mut expected = own_values(&groups[ja4]);
        expected.extend(places(row, actual));
        let names = row.as_object().unwrap().keys().filter(|name| *name != "ja4");
        assert!(names.collect::<BTreeSet<_>>().into_iter().eq(expected.keys()), "{row} should have {expected:?}");
        for (name, expected) in expected {
            let is_estimate = matches!(&*name, "ips_1h" | "uas_1h" | "paths_1h") && expected > 100.0;
            let tolerance = if is_estimate { 0.08 * expected } else { 1e-9 };
            assert!((row[&name].as_f64().unwrap() - expected).abs() <= tolerance, "{name} should be {expected}: {row}");
        }
    }
}

pub(crate) fn in_window(requests: &[Request], end: i64) -> impl Iterator<Item = &Request> {
    requests.iter().filter(move |request| (0..60).contains(&(end / 60 - request.ts / 60)))
}

pub(crate) fn total_weight(requests: &[Request], end: i64) -> u64 {
    in_window(requests, end).map(|request| u64::from(request.weight.unwrap_or(1))).sum()
}

fn own_values(group: &[&Request]) -> Row {
    let weight = |request: &Request| f64::from(request.weight.unwrap_or(1));
    let distinct = |value: fn(&Request) -> Option<String>| {
        let values: BTreeSet<_> = group.iter().filter_map(|request| value(request)).collect();
        (!values.is_empty()).then_some(values.len() as f64)
    };
    let ratio = |holds: fn(&Request) -> Option<bool>| {
        let sum = |wanted| group.iter().filter(|it| holds(it) == Some(wanted)).map(|it| weight(it)).sum::<f64>();
        (sum(true) + sum(false) > 0.0).then(|| sum(true) / (sum(true) + sum(false)))
    };
    let h2h3 = |it: &Request| {
        let protocol = it.protocol.as_ref()?.to_uppercase();
        Some(["HTTP/2", "HTTP/3", "H2", "H3"].iter().any(|name| protocol.starts_with(name)))
    };
    [
        ("reqs_1h", Some(group.iter().map(|it| weight(it)).sum())),
        ("ips_1h", distinct(|it| Some(it.ip.as_ref()?.parse::<IpAddr>().unwrap().to_canonical().to_string()))),
        ("uas_1h", distinct(|it| it.ua.clone())),
        ("paths_1h", distinct(|it| it.path.as_ref()?.split(['?', '#']).next().map(Into::into))),
        ("h2h3_ratio_1h", ratio(h2h3)),
        ("browser_ratio_1h", ratio(|it| it.is_browser)),
        ("cache_ratio_1h", ratio(|it| it.cacheable)),
        ("heuristic_ratio_1h", ratio(|it| it.heuristic)),
        ("post_ratio_1h", ratio(|it| Some(it.method.as_ref()?.to_uppercase() == "POST"))),
        ("error_ratio_1h", ratio(|it| Some(it.status? >= 400))),
    ]
    .into_iter()
    .filter_map(|(name, value)| Some((name.into(), value?)))
    .collect()
}

/// From the reported counts, since estimates may swap near ties.
fn places(row: &Value, all: &[Value]) -> Row {
    let mut places = Row::new();
    for name in ["reqs", "ips", "uas", "paths"] {
        let count = format!("{name}_1h");
        let Some(own) = row[&count].as_u64() else { continue };
        let others: Vec<_> = all.iter().filter_map(|other| other[&count].as_u64()).collect();
        places.insert(format!("{name}_rank_1h"), 1.0 + others.iter().filter(|other| **other > own).count() as f64);
        if matches!(name, "reqs" | "ips") {
            let smaller = others.iter().filter(|other| **other < own).count();
            places.insert(format!("{name}_quantile_1h"), smaller as f64 / others.len() as f64);
        }
    }
    places
}
