//! A site's origins, and which of them gets a request.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::health::{Probe, State};
use super::origin::Origin;

/// The bits of a [`Turn`].
pub const MAX_UPSTREAMS: usize = u64::BITS as usize;

pub(super) struct Balancer {
    members: Vec<Arc<Member>>,
    next: AtomicUsize,
}

/// An origin with its health. Sites that check the same origin in the same way share one.
pub(super) struct Member {
    pub(super) origin: Arc<Origin>,
    pub(super) probe: Option<Probe>,
    /// By this probe alone.
    pub(super) state: State,
}

/// The order in which one request tries the members: by turns, and those that are down last.
pub(super) struct Turn<'a> {
    members: &'a [Arc<Member>],
    first: usize,
    /// A bit for each.
    tried: u64,
}

impl Balancer {
    pub(super) fn new(members: Vec<Arc<Member>>) -> Self {
        Self { members, next: AtomicUsize::new(0) }
    }

    pub(super) fn has_several(&self) -> bool {
        self.members.len() > 1
    }

    pub(super) fn turn(&self) -> Turn<'_> {
        let mut first = 0;
        if self.has_several() {
            // Counting only those that are up keeps one member from getting its neighbour's share too.
            let up = || self.members.iter().enumerate().filter(|(_, member)| member.is_up());
            let place = self.next.fetch_add(1, Relaxed) % up().count().max(1);
            first = up().nth(place).map_or(0, |(index, _)| index);
        }
        Turn { members: &self.members, first, tried: 0 }
    }

    /// The turn that begins with the next member, and ends with this one.
    pub(super) fn turn_after(&self, member: &Member) -> Turn<'_> {
        let index = self.members.iter().position(|it| std::ptr::eq(&**it, member)).unwrap_or(0);
        Turn { members: &self.members, first: (index + 1) % self.members.len(), tried: 0 }
    }
}

impl<'a> Iterator for Turn<'a> {
    type Item = &'a Member;

    /// A check can be wrong or out of date, so a member that is down is still better than none.
    fn next(&mut self) -> Option<&'a Member> {
        let mut untried = (self.first..self.members.len()).chain(0..self.first).filter(|at| self.tried >> at & 1 == 0);
        let index = untried.clone().find(|at| self.members[*at].is_up()).or_else(|| untried.next())?;
        self.tried |= 1 << index;
        Some(&self.members[index])
    }
}

impl Member {
    pub(super) fn new(origin: Arc<Origin>, probe: Option<Probe>) -> Self {
        Self { origin, probe, state: State::default() }
    }

    fn is_up(&self) -> bool {
        self.state.is_up() && self.origin.liveness.state.is_up()
    }

    /// Why it is down, if it is.
    pub(super) fn trouble(&self) -> Option<String> {
        let cause = self.origin.liveness.state.trouble().or_else(|| self.state.trouble())?;
        Some(format!("the origin {} is down: {cause}", self.origin.name))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn those_that_are_up_share_the_requests_evenly_and_the_others_come_last() {
        let member = |name: &str| {
            let origin = Origin::new(format!("http://{name}").parse().unwrap(), &mut None).unwrap();
            Arc::new(Member::new(origin.into(), Some(Probe { request: None, interval: Duration::MAX })))
        };
        let balancer = Balancer::new(["a", "b", "c"].map(member).into());
        let turns = || [(); 4].map(|()| balancer.turn().map(|it| it.origin.upstream.host()).collect::<String>());
        assert_eq!(turns(), ["abc", "bca", "cab", "abc"]);
        balancer.members[1].state.mark_down(&"refused");
        assert_eq!(turns(), ["acb", "cab", "acb", "cab"]);
        balancer.members.iter().for_each(|member| member.state.mark_down(&"refused"));
        assert_eq!(turns(), ["abc"; 4]);
    }
}
