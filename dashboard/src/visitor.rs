//! Who is behind a request: a name for the client, and its kind.

use foldhash::HashMap;
use whorl_agents::{Agent, classify};
use whorl_protect::{View, has_shape};
use whorl_rules::bare_host;
use whorl_schemas::span::Minute;
use whorl_schemas::{Action, Event};

use crate::advice::is_asset;
use crate::scored::{HUMAN_SCORE, IMPOSTOR, Outcome, Scored};

/// The detections of a browser's name with another program's headers, HTTP/2 or handshake.
const FALSE_BROWSER: [u32; 3] = [5, 6, 7];
/// More than a person reads.
const MAX_PAGES_PER_MINUTE: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    People,
    Verified,
    Declared,
    Disguised,
    #[default]
    Unknown,
}

impl Kind {
    pub(crate) const ALL: [Self; 5] = [Self::People, Self::Verified, Self::Declared, Self::Disguised, Self::Unknown];

    pub(crate) fn name(self) -> &'static str {
        ["people", "verified", "declared", "disguised", "unknown"][self as usize]
    }

    pub(crate) fn of(event: &Event<'_>, outcome: &Outcome) -> Self {
        match event.ua.as_deref().map(classify) {
            _ if outcome.verified_bot => Self::Verified,
            Some(Agent::Browser(_)) if outcome.solved_challenge => Self::People,
            _ if is_contradicted(outcome) => Self::Disguised,
            Some(Agent::Crawler | Agent::Tool | Agent::Empty) => Self::Declared,
            _ if outcome.bot_name.is_some() => Self::Declared,
            Some(Agent::Browser(_)) => match outcome.score {
                Some(..HUMAN_SCORE) => Self::Disguised,
                Some(_) if outcome.action != Action::Challenge => Self::People,
                _ => Self::Unknown,
            },
            Some(Agent::Other) | None => Self::Unknown,
        }
    }
}

pub(crate) fn client_name(event: &Event<'_>, outcome: &Outcome) -> String {
    let name = outcome.bot_name.as_deref().or(event.ua.as_deref().map(whorl_agents::name));
    match name {
        None => "Agent not logged".into(),
        Some(name) if is_contradicted(outcome) => format!("Claims to be {name}"),
        Some(name) => name.into(),
    }
}

fn is_contradicted(outcome: &Outcome) -> bool {
    outcome.detections.iter().any(|id| *id == IMPOSTOR || FALSE_BROWSER.contains(id))
}

/// A group of pages, while it was raided.
#[derive(Clone, PartialEq)]
pub(crate) struct Raided {
    host: String,
    shape: String,
    from: Minute,
    to: Option<Minute>,
}

impl Raided {
    /// A raid is noticed a little after it begins.
    const LEAD_MINUTES: u32 = 1;

    pub(crate) fn all_in(protection: View) -> Vec<Self> {
        let mut all = Vec::new();
        for raid in protection.raids {
            let from = Minute(Minute::of(raid.since).0.saturating_sub(Self::LEAD_MINUTES));
            let to = raid.ended.map(Minute::of);
            all.extend(raid.pages.into_iter().map(|group| Self { host: group.host, shape: group.shape, from, to }));
        }
        all.sort_by(|a, b| (&a.host, &a.shape).cmp(&(&b.host, &b.shape)));
        all
    }

    pub(crate) fn was_on_in(&self, minute: Minute) -> bool {
        self.from <= minute && self.to.is_none_or(|to| minute <= to)
    }

    fn has(&self, event: &Event<'_>) -> bool {
        let host = bare_host(event.host.as_deref().unwrap_or_default());
        (self.host == "*" || self.host.eq_ignore_ascii_case(host))
            && event.path.as_deref().is_some_and(|path| has_shape(path, &self.shape))
    }
}

/// A swarm or a credential stuffer has a person's score, and so has any script with a browser's agent where there is no
/// JA4. So in one minute's samples, the doubtful count as people only with a pass, or if their address fetched an asset.
pub(crate) fn doubt_people(samples: &mut [Scored], raided: &[Raided]) {
    let mut pages_and_assets = HashMap::<_, [usize; 2]>::default();
    for event in samples.iter().map(Scored::event) {
        pages_and_assets.entry(event.ip).or_default()[usize::from(is_asset(event))] += 1;
    }
    for it in samples.iter_mut().filter(|it| it.kind == Kind::People && !it.outcome.solved_challenge) {
        let event = it.event();
        let [pages, assets] = event.ip.map_or([1, usize::from(is_asset(event))], |_| pages_and_assets[&event.ip]);
        let is_doubtful = || {
            event.ja4.is_stand_in()
                || it.lacks_evidence()
                || matches!(event.status, Some(400..500))
                || pages > MAX_PAGES_PER_MINUTE
                || raided.iter().any(|group| group.has(event))
        };
        if assets == 0 && is_doubtful() {
            it.kind = Kind::Unknown;
        }
    }
}
