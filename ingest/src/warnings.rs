//! What may make the signals wrong, although no record was skipped for it.

use std::net::IpAddr;

use whorl_networks::is_private;

use crate::coverage::Coverage;
use crate::fields::Field;
use crate::report::shown;
use crate::value::Value;

/// How many kinds there are, beside those of `Coverage`.
pub(crate) const WARNING_KINDS: usize = 5;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Warnings {
    pub(crate) addresses: PrivateAddresses,
    pub(crate) coverage: Coverage,
    pub(crate) assumed_utc: bool,
    /// How many values were left unknown, and one of them.
    unreadable: (u64, Option<String>),
    pub(crate) unused_columns: Option<String>,
    /// A bit for each field that a user's mapping names, and for each that a record had under that name.
    pub(crate) mapped: [u32; 2],
}

impl Warnings {
    #[cold]
    pub(crate) fn left_unknown(&mut self, field: usize, value: &Value<'_>) {
        self.unreadable.0 += 1;
        self.unreadable.1.get_or_insert_with(|| format!("`{}` as `{}`", shown(value), Field::NAMES[field]));
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.addresses.merge(&other.addresses);
        self.coverage.merge(other.coverage);
        self.assumed_utc |= other.assumed_utc;
        self.unreadable = (self.unreadable.0 + other.unreadable.0, self.unreadable.1.take().or(other.unreadable.1));
        self.unused_columns = self.unused_columns.take().or(other.unused_columns);
        self.mapped = [self.mapped[0] | other.mapped[0], self.mapped[1] | other.mapped[1]];
    }

    pub(crate) fn messages(&self) -> [Option<String>; WARNING_KINDS] {
        const MAPPING: &str = "--mapping says what a field means; see docs/logs.md#your-own-format";
        let (count, example) = &self.unreadable;
        let unmatched = (0..Field::NAMES.len()).filter(|field| (self.mapped[0] & !self.mapped[1]) >> field & 1 == 1);
        let unmatched: Vec<_> = unmatched.map(|field| Field::NAMES[field]).collect();
        [
            self.addresses.warning(),
            self.assumed_utc
                .then(|| "the times name no zone, and were read as UTC\n  help: give --time-zone to choose one".into()),
            example.as_ref().map(|example| {
                format!(
                    "values that could not be read were left unknown ({count}), such as {example}\n  help: {MAPPING}"
                )
            }),
            self.unused_columns.as_ref().map(|columns| {
                format!("these columns were not used: {columns}\n  help: a count of requests is `weight`. {MAPPING}")
            }),
            (!unmatched.is_empty()).then(|| format!("no record has the mapping's name for {}", unmatched.join(", "))),
        ]
    }
}

/// Notices a log that names its load balancers in place of its clients.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PrivateAddresses {
    with_address: u64,
    private: u64,
    /// Up to one more than a few.
    distinct: Vec<IpAddr>,
}

impl PrivateAddresses {
    const FEW: usize = 16;
    const MIN_EVENTS: u64 = 20;

    #[inline]
    pub(crate) fn add(&mut self, ip: IpAddr) {
        self.with_address += 1;
        if is_private(ip) {
            self.private += 1;
            self.note(ip);
        }
    }

    fn note(&mut self, ip: IpAddr) {
        if self.distinct.len() <= Self::FEW && !self.distinct.contains(&ip) {
            self.distinct.push(ip);
        }
    }

    fn merge(&mut self, other: &Self) {
        self.with_address += other.with_address;
        self.private += other.private;
        other.distinct.iter().for_each(|ip| self.note(*ip));
    }

    fn warning(&self) -> Option<String> {
        let share = self.private * 100 / self.with_address.max(1);
        let count = self.distinct.len();
        let example = self.distinct.iter().min()?;
        (self.private >= Self::MIN_EVENTS && share >= 90 && count <= Self::FEW).then(|| {
            format!(
                "{share}% of the requests come from {count} private address{}, such as {example}: the counts of \
                 addresses are probably counting proxies\n  help: the log needs X-Forwarded-For, and --trusted-proxy must cover these; see \
                 docs/logs.md#the-clients-address",
                if count == 1 { "" } else { "es" }
            )
        })
    }
}
