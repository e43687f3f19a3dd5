//! The log's requests, each with what is known of who sent it.

use whorl_scorer::Scorer;

use crate::Error;
use crate::claims::{Claim, Claims};
use crate::conduct::{Conduct, hash};
use crate::log::SortedLog;
use crate::record::Record;
use crate::survey::Survey;

pub(crate) struct Requests<'a> {
    pub(crate) log: &'a SortedLog,
    pub(crate) scorer: &'a Scorer,
    pub(crate) survey: &'a Survey,
    pub(crate) conduct: &'a Conduct,
}

pub(crate) struct Hit<'a> {
    pub(crate) record: &'a Record<'a>,
    pub(crate) claim: &'a Claim,
    /// In its normal spelling.
    pub(crate) path: String,
    /// Its address. Behind a proxy, which many share, the agent is part of it.
    pub(crate) sender: u64,
    pub(crate) is_own: bool,
    pub(crate) loads_assets: bool,
}

impl Requests<'_> {
    pub(crate) fn each(&self, mut take: impl FnMut(&Hit<'_>)) -> Result<(), Error> {
        let mut claims = Claims::new(self.scorer);
        self.log.each(|record| {
            let is_shared = self.survey.proxy.is_some() || record.ip.is_none();
            take(&Hit {
                record,
                claim: &claims.of(record.ua),
                path: record.normal_path(),
                sender: hash((record.source(), record.ua.filter(|_| is_shared))),
                is_own: self.survey.is_own(record),
                loads_assets: self.conduct.loads_assets(record),
            });
        })
    }
}

impl Hit<'_> {
    /// Whether it is from a browser that loads assets, which is as near as a log comes to showing a person.
    pub(crate) fn is_visitor(&self) -> bool {
        self.loads_assets && (self.claim.is_browser() || self.claim.agent.is_none())
    }
}
