//! What limits the report, in the words of the page.

use super::Findings;
use crate::evidence::{MAX_ADDRESSES, MAX_TEXTS};
use crate::survey::Proxy;
use crate::text::{number, requests};

impl Findings<'_> {
    /// What changes how the whole page is to be read.
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.scope.is_whole {
            warnings.push("An input could not be read in full, so requests are missing.".into());
        }
        if let Some(proxy) = self.survey.proxy {
            let sign = match proxy {
                Proxy::PrivateAddresses => "most requests come from a few private addresses",
                Proxy::CdnNetwork => "most requests come from a CDN's network",
                Proxy::SharedAddresses => "many different browsers share each of the busiest",
                Proxy::ScatteredPageLoads => "a page and its assets mostly come from different addresses",
            };
            warnings.push(format!(
                "The addresses are probably a CDN's or a proxy's: {sign}. A rule by address would hit everybody, so none \
                 is proposed. To see the real clients, log X-Forwarded-For and give --trusted-proxy."
            ));
        }
        warnings
    }

    pub(super) fn notes(&self) -> Vec<String> {
        let mut notes = vec![
            "Each request is in exactly one group, and the groups' totals are exact.".to_owned(),
            "A bot's name is only what its agent claims. An edge can verify it; this report does not.".into(),
            "Each rule was tried alone on this log. Put the ones that you want in a file, and see what they do together \
             with: whorl score LOG --rules rules.toml"
                .into(),
        ];
        if self.survey.proxy.is_some() {
            notes.push("Behind a proxy, clients that send the same agent in the same hour are judged as one.".into());
        }
        if self.survey.untimed > 0 {
            let untimed = requests(self.survey.untimed);
            notes.push(format!("The log gives no time for {untimed}. Charts, rates and raids leave them out."));
        }
        if self.future_requests > 0 {
            notes.push(format!("Left out for being dated in the future: {}.", requests(self.future_requests)));
        }
        if self.is_crowded {
            notes.push(
                "This log has so many clients and paths that some share a counter. Over one client in a hundred may \
                 be judged partly by another's requests. A shorter --window avoids that."
                    .into(),
            );
        }
        let is_cut = |(_, it): &(_, crate::evidence::Evidence)| {
            !(it.addresses.is_exact() && it.agents.is_exact() && it.paths.is_exact() && it.networks.is_exact())
        };
        if self.groups.iter().any(is_cut) {
            notes.push(format!(
                "A group keeps count of {} addresses, and of {} agents, paths and networks. Where a list says \"over\", \
                 the rarest were forgotten, and its counts may be too low.",
                number(MAX_ADDRESSES as u64),
                number(MAX_TEXTS as u64)
            ));
        }
        notes
    }
}
