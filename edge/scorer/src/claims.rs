//! What a request's agent claims, remembered for recent agents.

use std::sync::Arc;

use whorl_agents::{Agent, RecentAgents, classify};

use crate::bots::Bot;
use crate::setup::Setup;

/// One thread's.
#[derive(Clone, Default)]
pub(crate) struct Claims {
    /// With the bot's place in the list.
    recent: RecentAgents<(Agent, Option<u32>)>,
    /// The one that has that list.
    setup: Option<Arc<Setup>>,
}

impl Claims {
    /// The kind of client, and the known bot that it names.
    pub(crate) fn of<'a>(&mut self, ua: &str, setup: &'a Arc<Setup>) -> (Agent, Option<&'a Bot>) {
        if !self.setup.as_ref().is_some_and(|known| Arc::ptr_eq(known, setup)) {
            self.recent.clear();
            self.setup = Some(Arc::clone(setup));
        }
        let (agent, bot) = self.recent.get_or(ua, || (classify(ua), setup.bots.index_named_in(ua)));
        (agent, bot.map(|index| setup.bots.at(index)))
    }
}
