//! How an edge's certificates stand. It is a part of the edge's report, and the hub adds the edges' parts up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;

use crate::Report;

const MAX_IN_REPORT: usize = 50;
const MAX_IN_VIEW: usize = 200;
const MAX_TEXT_BYTES: usize = 500;

/// The worst comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CertificateState {
    Expired,
    Missing,
    Expiring,
    /// It is valid, but its renewal has failed, or its new files were refused.
    Failing,
    #[default]
    Valid,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CertificateReport {
    pub name: String,
    pub other_names: usize,
    /// `None` for one from ACME.
    pub file: Option<String>,
    pub state: CertificateState,
    pub expires: Option<Timestamp>,
    /// `None` while an order is due or under way.
    pub next_order: Option<Timestamp>,
    /// Of orders, in a row.
    pub failures: u32,
    pub trouble: Option<String>,
}

/// Of one edge.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CertificatesReport {
    counts: BTreeMap<CertificateState, u32>,
    most_urgent: Vec<CertificateReport>,
}

#[derive(Debug, Default, Serialize)]
pub struct CertificatesView {
    /// A certificate counts once for each edge that has it.
    pub counts: BTreeMap<CertificateState, u32>,
    pub most_urgent: Vec<CertificateView>,
}

#[derive(Debug, Serialize)]
pub struct CertificateView {
    #[serde(flatten)]
    pub certificate: CertificateReport,
    /// Those at which it stands so.
    pub edges: Vec<String>,
}

impl CertificateState {
    pub const ALL: [Self; 5] = [Self::Expired, Self::Missing, Self::Expiring, Self::Failing, Self::Valid];

    pub fn name(self) -> &'static str {
        ["expired", "missing", "expiring", "failing", "valid"][self as usize]
    }

    pub fn is_usable(self) -> bool {
        self > Self::Missing
    }
}

impl CertificateReport {
    /// A key that sorts the most urgent first.
    pub fn urgency(&self) -> (CertificateState, Reverse<u32>, Option<Timestamp>) {
        (self.state, Reverse(self.failures), self.expires)
    }

    /// One failed order is usual behind a CDN, where only the second kind of challenge works.
    pub fn needs_operator(&self) -> bool {
        match self.state {
            CertificateState::Expired | CertificateState::Expiring => true,
            CertificateState::Missing | CertificateState::Failing => self.trouble.is_some() && self.failures != 1,
            CertificateState::Valid => false,
        }
    }
}

/// As a sentence, with no capital and no full stop.
impl fmt::Display for CertificateReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the certificate for {}", self.name)?;
        match self.expires {
            None => write!(f, " has not been issued yet")?,
            Some(expires) if self.state == CertificateState::Expired => write!(f, " expired at {expires}")?,
            Some(expires) => write!(f, " expires at {expires}")?,
        }
        self.trouble.iter().try_for_each(|trouble| write!(f, ": {trouble}"))?;
        let next = self.next_order.map(|next| Timestamp::from_millis(next.as_millis() / 1000 * 1000));
        next.iter().try_for_each(|next| write!(f, "; the next order is at {next}"))
    }
}

impl CertificatesReport {
    /// `all` has the most urgent first.
    pub fn of(all: Vec<CertificateReport>) -> Self {
        let mut counts = BTreeMap::new();
        all.iter().for_each(|certificate| *counts.entry(certificate.state).or_default() += 1);
        let mut report = Self { counts, most_urgent: all };
        report.clamp();
        report
    }

    pub(crate) fn clamp(&mut self) {
        self.most_urgent.truncate(MAX_IN_REPORT);
        for it in &mut self.most_urgent {
            for text in [&mut it.name].into_iter().chain(&mut it.file).chain(&mut it.trouble) {
                text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            }
        }
    }
}

impl CertificatesView {
    pub(crate) fn of(reports: &[&Report]) -> Self {
        let mut counts = BTreeMap::<_, u32>::new();
        let mut views = BTreeMap::<_, CertificateView>::new();
        for report in reports {
            for (state, count) in &report.certificates.counts {
                let sum = counts.entry(*state).or_default();
                *sum = sum.saturating_add(*count);
            }
            for it in &report.certificates.most_urgent {
                let first = || CertificateView { certificate: it.clone(), edges: Vec::new() };
                let view = views.entry((it.urgency(), &it.name, &it.file, &it.trouble)).or_insert_with(first);
                view.certificate.next_order = view.certificate.next_order.min(it.next_order);
                view.edges.push(report.edge.clone());
            }
        }
        Self { counts, most_urgent: views.into_values().take(MAX_IN_VIEW).collect() }
    }

    pub fn needing_operator(&self) -> impl Iterator<Item = &CertificateView> {
        self.most_urgent.iter().filter(|view| view.certificate.needs_operator())
    }
}

/// As a whole sentence.
impl fmt::Display for CertificateView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.edges[..] {
            [edge] => write!(f, "At {edge}, {}.", self.certificate),
            edges => write!(f, "At {} edges, {}.", edges.len(), self.certificate),
        }
    }
}
