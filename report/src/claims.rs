//! What an agent says it is.

use std::rc::Rc;

use foldhash::HashMap;
use whorl_agents::{Agent, classify};
use whorl_scorer::{BotCategory, Request, Scorer};

const MAX_REMEMBERED_BYTES: usize = 4 << 20;

pub(crate) struct Claim {
    /// `None` if the log does not have it.
    pub(crate) agent: Option<Agent>,
    /// The known bot that it names.
    pub(crate) name: Option<String>,
    /// As rules see it.
    pub(crate) category: Option<BotCategory>,
}

/// Asks the scorer, so that names and categories are those that rules will see.
pub(crate) struct Claims {
    scorer: Scorer,
    unknown: Rc<Claim>,
    remembered: HashMap<Box<str>, Rc<Claim>>,
    remembered_bytes: usize,
}

impl Claim {
    pub(crate) fn is_browser(&self) -> bool {
        self.name.is_none() && self.agent.is_some_and(Agent::is_browser)
    }

    pub(crate) fn is_search_engine(&self) -> bool {
        self.category == Some(BotCategory::SearchEngine)
    }
}

impl Claims {
    pub(crate) fn new(scorer: &Scorer) -> Self {
        let unknown = Rc::new(Claim { agent: None, name: None, category: None });
        Self { scorer: scorer.clone(), unknown, remembered: HashMap::default(), remembered_bytes: 0 }
    }

    pub(crate) fn of(&mut self, ua: Option<&str>) -> Rc<Claim> {
        let Some(ua) = ua else { return Rc::clone(&self.unknown) };
        if let Some(claim) = self.remembered.get(ua) {
            return Rc::clone(claim);
        }
        if self.remembered_bytes > MAX_REMEMBERED_BYTES {
            self.remembered.clear();
            self.remembered_bytes = 0;
        }
        let mut request = Request::default();
        request.ua = Some(ua);
        let verdict = self.scorer.score(&request);
        let name = verdict.bot_name().map(Into::into);
        let claim = Rc::new(Claim { agent: Some(classify(ua)), name, category: verdict.category_kind() });
        self.remembered_bytes += ua.len() + size_of::<Claim>();
        self.remembered.insert(ua.into(), Rc::clone(&claim));
        claim
    }
}
