use std::io;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::Ja4;

/// How one fingerprint behaved in the last hour. `None` means that no event said.
///
/// A ratio is the weight of the requests where it held over the weight of those where it was known. A rank is 1 plus
/// the fingerprints with a greater value, and a quantile is the share of fingerprints with a smaller one.
///
/// It serializes to one flat object that leaves out what is unknown.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Signals {
    /// The fingerprint.
    pub ja4: Ja4,
    /// Requests; exact.
    pub reqs_1h: u64,
    /// Distinct client addresses.
    pub ips_1h: Option<u64>,
    /// Distinct User-Agents.
    pub uas_1h: Option<u64>,
    /// Distinct paths.
    pub paths_1h: Option<u64>,
    /// Requests over HTTP/2 or HTTP/3.
    pub h2h3_ratio_1h: Option<f64>,
    /// Requests whose User-Agent claims to be a browser.
    pub browser_ratio_1h: Option<f64>,
    /// Requests whose response could be cached.
    pub cache_ratio_1h: Option<f64>,
    /// Requests that a heuristic flagged.
    pub heuristic_ratio_1h: Option<f64>,
    /// POST requests.
    pub post_ratio_1h: Option<f64>,
    /// Requests answered with status 400 or above.
    pub error_ratio_1h: Option<f64>,
    /// Rank by requests.
    pub reqs_rank_1h: u64,
    /// Rank by distinct addresses.
    pub ips_rank_1h: Option<u64>,
    /// Rank by distinct User-Agents.
    pub uas_rank_1h: Option<u64>,
    /// Rank by distinct paths.
    pub paths_rank_1h: Option<u64>,
    /// Quantile by requests.
    pub reqs_quantile_1h: f64,
    /// Quantile by distinct addresses.
    pub ips_quantile_1h: Option<f64>,
    /// It came in after the hub had shed fingerprints to stay within its memory, so its counts may be too low.
    pub partial: bool,
}

/// The value of one signal.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Value {
    Count(u64),
    Share(f64),
}

impl Signals {
    /// The signals' names, in the order of [`Self::values`].
    #[doc(hidden)]
    pub const NAMES: [&str; 16] = [
        "reqs_1h",
        "ips_1h",
        "uas_1h",
        "paths_1h",
        "h2h3_ratio_1h",
        "browser_ratio_1h",
        "cache_ratio_1h",
        "heuristic_ratio_1h",
        "post_ratio_1h",
        "error_ratio_1h",
        "reqs_rank_1h",
        "ips_rank_1h",
        "uas_rank_1h",
        "paths_rank_1h",
        "reqs_quantile_1h",
        "ips_quantile_1h",
    ];

    /// The signals of a fingerprint that is alone, and of whose requests only the number is known.
    pub fn new(ja4: Ja4, reqs_1h: u64) -> Self {
        Self {
            ja4,
            reqs_1h,
            ips_1h: None,
            uas_1h: None,
            paths_1h: None,
            h2h3_ratio_1h: None,
            browser_ratio_1h: None,
            cache_ratio_1h: None,
            heuristic_ratio_1h: None,
            post_ratio_1h: None,
            error_ratio_1h: None,
            reqs_rank_1h: 1,
            ips_rank_1h: None,
            uas_rank_1h: None,
            paths_rank_1h: None,
            reqs_quantile_1h: 0.0,
            ips_quantile_1h: None,
            partial: false,
        }
    }

    /// One row, of `ja4` and [`Self::NAMES`]. A validated JA4 and numbers need no quoting, and cannot start a
    /// spreadsheet's formula.
    #[doc(hidden)]
    pub fn write_csv(&self, out: &mut impl io::Write) -> io::Result<()> {
        out.write_all(&self.ja4.to_ascii())?;
        for value in self.values() {
            match value {
                Some(Value::Count(count)) => write!(out, ",{count}")?,
                Some(Value::Share(share)) => write!(out, ",{share}")?,
                None => write!(out, ",")?,
            }
        }
        writeln!(out)
    }

    #[doc(hidden)]
    pub fn values(&self) -> [Option<Value>; 16] {
        [
            Some(Value::Count(self.reqs_1h)),
            self.ips_1h.map(Value::Count),
            self.uas_1h.map(Value::Count),
            self.paths_1h.map(Value::Count),
            self.h2h3_ratio_1h.map(Value::Share),
            self.browser_ratio_1h.map(Value::Share),
            self.cache_ratio_1h.map(Value::Share),
            self.heuristic_ratio_1h.map(Value::Share),
            self.post_ratio_1h.map(Value::Share),
            self.error_ratio_1h.map(Value::Share),
            Some(Value::Count(self.reqs_rank_1h)),
            self.ips_rank_1h.map(Value::Count),
            self.uas_rank_1h.map(Value::Count),
            self.paths_rank_1h.map(Value::Count),
            Some(Value::Share(self.reqs_quantile_1h)),
            self.ips_quantile_1h.map(Value::Share),
        ]
    }
}

impl Serialize for Signals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let values = self.values();
        let mut map =
            serializer.serialize_map(Some(1 + usize::from(self.partial) + values.iter().flatten().count()))?;
        map.serialize_entry("ja4", &self.ja4)?;
        for (name, value) in Self::NAMES.iter().zip(values) {
            if let Some(value) = value {
                map.serialize_entry(name, &value)?;
            }
        }
        if self.partial {
            map.serialize_entry("partial", &true)?;
        }
        map.end()
    }
}
