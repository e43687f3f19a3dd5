//! What is learnt after a request has gone to the origin: the kind of its answer, and whether the client follows through.

use std::sync::Arc;
use std::time::Duration;

use whorl_schemas::{Request, Timestamp};

use crate::Protection;
use crate::shape::{OTHER_PAGES, Target};
use crate::visit::{Answer, Audience, Content, Forwarded, Traffic, Visit};

/// How long a browser has to follow through. One that is later is made up for when it comes.
const SETTLE: Duration = Duration::from_secs(3);
const MAX_UNSETTLED: usize = 200_000;

/// A newcomer's page view, which waits to be followed through.
#[derive(Debug)]
pub(crate) struct Unsettled {
    at: Timestamp,
    client: u64,
    host: Arc<str>,
    shape: Arc<str>,
    is_rare: bool,
    has_pass: bool,
}

impl Protection {
    /// Must be called for every visit that was forwarded, whether or not an answer came.
    pub fn answered(&mut self, mut visit: Visit, mut answer: Answer, now: Timestamp) {
        let Some(forwarded) = visit.forwarded else { return };
        self.at_origin = self.at_origin.saturating_sub(1);
        if self.config.is_blind {
            answer.status = answer.status.or(Some(200));
            let is_page = visit.is_page && (!visit.is_post || visit.audience == Audience::Browser);
            answer.content = if is_page { Content::Page } else { Content::Other };
        }
        let is_success = matches!(answer.status, Some(200..300));
        let is_error = matches!(answer.status, Some(500 | 502..=504));
        let is_page = matches!(answer.content, Content::Page | Content::SealedPage);
        if visit.ungrouped.is_some() {
            self.find_group(&mut visit, forwarded, is_success || is_error);
            if let Some(shape) = visit.shape.as_deref().filter(|_| is_page && is_success && visit.is_for_programs) {
                self.sites.join_raid_on_its_kind(&visit.host, shape, now);
            }
        }
        if is_success && !self.config.is_blind {
            self.learn_kind(&visit, is_page);
        }
        if forwarded.took_allowance
            && answer.content == Content::Other
            && let Some(site) = self.sites.by_host.get_mut(&visit.host)
        {
            site.allowance.give_back();
        }
        if let Some(group) = self.group_of(&visit) {
            if let Some(time) = answer.time {
                group.count_time(time, answer.status.map(|_| is_error), forwarded.is_alone, now);
            }
            let is_served = answer.status.is_some() && !is_error;
            group.fresh.served_pages += u64::from(is_served && forwarded.traffic == Traffic::Page);
            group.fresh.served_spared += u64::from(is_served && forwarded.traffic == Traffic::Spared);
        }

        let is_asset = match self.config.is_blind {
            true => visit.is_static,
            false => answer.content == Content::Other && is_success || answer.status == Some(304) && !visit.is_page,
        };
        let is_view = is_success || matches!(answer.status, Some(404 | 410)) && visit.is_page;
        if is_asset && visit.is_browser && !visit.is_prefetch {
            self.follow_through(&visit, None);
        } else if answer.content == Content::Page && is_view && visit.audience == Audience::Browser {
            self.count_view(&visit, forwarded, now);
        }
    }

    /// A browser has fetched the beacon. `page` is the request that it claims to have made before, by its `Referer`.
    pub fn beacon(&mut self, page: &Request<'_>, now: Timestamp) {
        let visit = self.arrive(page, None, now);
        let shape = visit.shape.clone().filter(|_| page.path.is_some());
        self.follow_through(&visit, shape.as_deref());
        // Only a page carries the beacon, which is all that a sidecar learns of the origin's answers.
        if self.config.is_blind
            && !visit.is_for_programs
            && self.clients.since_view(visit.client, now).is_some()
            && let Some(group) = shape.and_then(|shape| self.sites.group(&visit.host, &shape))
        {
            group.learn_kind(Audience::Tool, true);
        }
    }

    /// Counts the views whose clients have had their time to follow through.
    pub(crate) fn settle_views(&mut self, now: Timestamp) {
        while let Some(view) = self
            .unsettled
            .pop_front_if(|view| now.as_millis().abs_diff(view.at.as_millis()) >= SETTLE.as_millis() as u64)
        {
            let has_followed = self.clients.follower_since(view.client, now).is_some();
            let Some(group) = self.sites.group(&view.host, &view.shape) else { continue };
            group.fresh.newcomers += 1;
            group.fresh.followed += u64::from(has_followed);
            group.fresh.rare_strays += u64::from(!has_followed && view.is_rare);
            group.fresh.strays_with_pass += u64::from(!has_followed && view.has_pass);
        }
    }

    /// Gives a group to a visit that had none. A path that the origin lacks counts among its site's other pages.
    fn find_group(&mut self, visit: &mut Visit, forwarded: Forwarded, exists: bool) {
        let Some((path, query)) = visit.ungrouped.take() else { return };
        let Some(site) = self.sites.site_or_new(&visit.host, visit.now) else { return };
        if exists {
            site.shapes.learn(Target { path: &path, query: &query, is_post: visit.is_post }, &mut self.buffer);
        }
        visit.shape = self.sites.add_group(&visit.host, if exists { &self.buffer } else { OTHER_PAGES }, visit.now);
        if visit.evidence.level.is_none() {
            self.count_forwarded(visit, forwarded);
        }
    }

    fn learn_kind(&mut self, visit: &Visit, is_page: bool) {
        // A known exception says nothing of its group, or a swarm could hide behind one feed.
        let is_known_exception = !is_page && self.clients.spared_variants.get(visit.variant).is_some();
        let Some(group) = self.group_of(visit).filter(|_| !is_known_exception) else { return };
        group.learn_kind(visit.audience, is_page);
        if is_page {
            self.clients.spared_variants.remove(visit.variant);
        } else if group.has_pages() {
            self.clients.spared_variants.entry(visit.variant);
        }
    }

    fn count_view(&mut self, visit: &Visit, forwarded: Forwarded, now: Timestamp) {
        // A page that is fetched ahead may never be shown.
        if visit.is_prefetch || forwarded.traffic == Traffic::Exempt {
            return;
        }
        self.clients.viewed(visit.client, now);
        let is_newcomer = self.clients.follower_since(visit.client, now).is_none();
        let Some(shape) = visit.shape.clone().filter(|_| is_newcomer) else { return };
        if self.unsettled.len() < MAX_UNSETTLED && self.clients.may_count(visit.client, now) {
            let host = Arc::clone(&visit.host);
            let has_pass = visit.pass.is_some();
            self.unsettled.push_back(Unsettled {
                at: now,
                client: visit.client,
                host,
                shape,
                is_rare: forwarded.is_rare,
                has_pass,
            });
        }
    }

    /// `shape` is that of the page, if the request names it.
    fn follow_through(&mut self, visit: &Visit, shape: Option<&str>) {
        let is_newcomer = self.clients.follower_since(visit.client, visit.now).is_none();
        let since_view = self.clients.since_view(visit.client, visit.now);
        if since_view.is_some() {
            self.clients.followed(visit.client, visit.now);
        }
        // Its page has been counted as a stray's: here, since it is late, or at the edge that served it.
        let is_owed = since_view.is_none_or(|since| since > SETTLE + Duration::from_secs(1));
        if let Some(shape) = shape.filter(|_| is_newcomer && is_owed)
            && self.clients.may_credit(visit.address, visit.now)
            && let Some(group) = self.sites.group(&visit.host, shape)
        {
            group.fresh.followed += 1;
        }
    }
}
