//! The ways to group requests, and the filter that picks a group of each.

use std::borrow::Cow;
use std::collections::BTreeMap;

use foldhash::HashSet;
use whorl_rules::bare_host;
use whorl_schemas::Ja4;
use whorl_schemas::span::Minute;
use whorl_service::api::Parameters;

use crate::hour::Hour;
use crate::networks;
use crate::scored::Scored;
use crate::totals::Totals;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum By {
    Kind,
    Client,
    Agent,
    Network,
    Country,
    Host,
    Pages,
}

impl By {
    pub(crate) const NAMED: [(&str, Self); 7] = [
        ("kind", Self::Kind),
        ("client", Self::Client),
        ("agent", Self::Agent),
        ("network", Self::Network),
        ("country", Self::Country),
        ("host", Self::Host),
        ("pages", Self::Pages),
    ];

    /// `None` where it is not known.
    pub(crate) fn value<'a>(self, sample: &'a Scored, hour: &Hour) -> Option<Cow<'a, str>> {
        let event = sample.event();
        Some(match self {
            Self::Kind => sample.kind.name().into(),
            Self::Client => sample.outcome.client.as_str().into(),
            Self::Agent => event.ua.as_deref()?.into(),
            Self::Network => networks::Key::of(event)?.to_string().into(),
            Self::Country => event.country.as_deref()?.to_ascii_uppercase().into(),
            Self::Host => bare_host(event.host.as_deref()?).to_ascii_lowercase().into(),
            Self::Pages => hour.groups.shape_of(event.path.as_deref()?).into(),
        })
    }
}

#[derive(Default)]
pub(crate) struct Filter(Vec<(By, String)>);

impl Filter {
    pub(crate) fn of(query: &Parameters) -> Self {
        Self(By::NAMED.into_iter().filter_map(|(name, by)| Some((by, query.text(name)?.into()))).collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn fits(&self, sample: &Scored, hour: &Hour) -> bool {
        self.0.iter().all(|(by, wanted)| by.value(sample, hour).is_some_and(|value| value == *wanted))
    }

    /// The newest first.
    pub(crate) fn samples<'a>(&self, hour: &'a Hour) -> Vec<&'a Scored> {
        hour.samples().filter(|sample| self.fits(sample, hour)).collect()
    }

    /// Those that have a sample which fits. `None` stands for all.
    pub(crate) fn fingerprints(&self, hour: &Hour) -> Option<HashSet<Ja4>> {
        (!self.is_empty()).then(|| self.samples(hour).iter().map(|it| it.event().ja4).collect())
    }

    /// Of each minute that has requests.
    pub(crate) fn totals(&self, hour: &Hour) -> BTreeMap<Minute, Totals> {
        if self.is_empty() {
            return hour.totals().collect();
        }
        let mut minutes = BTreeMap::<_, Totals>::new();
        for sample in self.samples(hour) {
            minutes.entry(Minute::of(sample.event().ts.unwrap_or_default())).or_default().add_sample(sample);
        }
        minutes
    }
}
