//! Which ranker is to hold which shard.
//!
//! A Kafka consumer group would take a shard from one ranker before the next had replayed its hour, and no generation
//! could be made meanwhile. Here the old one answers until the new one is ready.

use super::protocol::{Heartbeat, Shards};

/// Whether a ranker has some reason to get a shard.
type Claim<'a> = &'a dyn Fn(&Heartbeat, u32) -> bool;

/// The name of each shard's owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Owners(Vec<Option<String>>);

impl Owners {
    /// Shares `count` shards evenly among those who stay, with as little replaying as that allows.
    pub(super) fn reassigned(&self, count: u32, rankers: &[&Heartbeat]) -> Self {
        let mut staying: Vec<_> = rankers.iter().filter(|it| !it.is_leaving).collect();
        if staying.iter().any(|it| !it.is_cut_off) {
            staying.retain(|it| !it.is_cut_off);
        }
        let mut owners = vec![None; count as usize];
        let Some(even_share) = owners.len().checked_div(staying.len()) else { return Self(owners) };
        let mut left_over = owners.len() % staying.len();
        let mut taken = vec![0; staying.len()];
        // The strongest first.
        let claims: [Claim<'_>; 5] = [
            &|it, shard| self.owns(it, shard) && it.ready.contains(&shard),
            &|it, shard| it.ready.contains(&shard),
            &|it, shard| self.owns(it, shard),
            &|it, shard| it.begun.contains(&shard),
            &|_, _| true,
        ];
        for has_claim in claims {
            for (shard, owner) in (0..).zip(&mut owners).filter(|(_, owner)| owner.is_none()) {
                let room = even_share + usize::from(left_over > 0);
                let claimants = (0..staying.len()).filter(|at| taken[*at] < room && has_claim(staying[*at], shard));
                if let Some(at) = claimants.min_by_key(|at| taken[*at]) {
                    left_over -= usize::from(taken[at] == even_share);
                    taken[at] += 1;
                    *owner = Some(staying[at].ranker.clone());
                }
            }
        }
        Self(owners)
    }

    /// Who answers for a shard: its owner, or until that one is ready, any who is.
    pub(super) fn answering<'a>(&self, shard: u32, rankers: &[&'a Heartbeat]) -> Option<&'a Heartbeat> {
        rankers.iter().copied().filter(|it| it.ready.contains(&shard)).max_by_key(|it| self.owns(it, shard))
    }

    /// Those that a ranker is to hold: its own, and those that it answers for until their owners can.
    pub(super) fn shards_for(&self, ranker: &Heartbeat, rankers: &[&Heartbeat]) -> Shards {
        let stands_in = |shard| self.answering(shard, rankers).is_some_and(|it| it.ranker == ranker.ranker);
        let owned = (0..).zip(&self.0).filter(|(_, owner)| owner.is_some()).map(|(shard, _)| shard);
        owned.filter(|shard| self.owns(ranker, *shard) || stands_in(*shard)).collect()
    }

    pub(super) fn owner(&self, shard: u32) -> Option<&str> {
        self.0.get(shard as usize)?.as_deref()
    }

    fn owns(&self, ranker: &Heartbeat, shard: u32) -> bool {
        self.owner(shard) == Some(&ranker.ranker)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COUNT: u32 = 12;

    #[derive(Default)]
    struct Group {
        rankers: Vec<Heartbeat>,
        owners: Owners,
        replays: usize,
    }

    impl Group {
        fn join(&mut self, name: impl ToString) {
            self.rankers.push(Heartbeat { ranker: name.to_string(), ..Heartbeat::default() });
        }

        /// Each ranker does as it is told, and finishes some of its replays.
        fn round(&mut self, random: &mut fastrand::Rng) {
            for at in 0..self.rankers.len() {
                let all: Vec<_> = self.rankers.iter().collect();
                self.owners = self.owners.reassigned(COUNT, &all);
                let wanted = self.owners.shards_for(all[at], &all);
                let ranker = &mut self.rankers[at];
                self.replays += wanted.difference(&ranker.begun).count();
                ranker.ready = wanted.iter().copied().filter(|it| ranker.ready.contains(it) || random.bool()).collect();
                ranker.begun = wanted;
            }
            self.rankers.retain(|it| !it.is_leaving || !it.begun.is_empty());
        }

        fn is_whole(&self) -> bool {
            let all: Vec<_> = self.rankers.iter().collect();
            (0..COUNT).all(|shard| self.owners.answering(shard, &all).is_some())
        }

        fn shares(&self) -> Vec<usize> {
            self.rankers.iter().map(|it| it.begun.len()).collect()
        }
    }

    #[test]
    fn as_rankers_join_and_leave_no_shard_is_missing_and_the_shares_become_even() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut group = Group::default();
        group.join("first");
        (0..30).for_each(|_| group.round(&mut random));
        for name in 0..300 {
            let staying: Vec<_> = (0..group.rankers.len()).filter(|at| !group.rankers[*at].is_leaving).collect();
            if staying.len() < 2 || staying.len() < 15 && random.bool() {
                group.join(name);
            } else {
                group.rankers[staying[random.usize(..staying.len())]].is_leaving = true;
            }
            let settles = random.bool();
            for _ in 0..if settles { 30 } else { 1 } {
                group.round(&mut random);
                assert!(group.is_whole());
            }
            let shares = group.shares();
            let is_even = shares.iter().all(|share| share.abs_diff(shares[0]) <= 1);
            assert!(!settles || is_even && shares.iter().sum::<usize>() == 12, "{shares:?}");
        }
    }

    #[test]
    fn the_shards_of_a_ranker_that_is_cut_off_go_to_others_unless_all_are() {
        let ranker = |name: &str, is_cut_off| Heartbeat { ranker: name.into(), is_cut_off, ..Heartbeat::default() };
        for (is_other_cut_off, share) in [(false, 0), (true, 6)] {
            let all = [&ranker("one", true), &ranker("other", is_other_cut_off)];
            assert_eq!(Owners::default().reassigned(COUNT, &all).shards_for(all[0], &all).len(), share);
        }
    }

    #[test]
    fn a_newcomer_replays_only_its_share_and_a_restart_of_the_hub_moves_nothing() {
        let mut random = fastrand::Rng::with_seed(2);
        let mut group = Group::default();
        (0..3).for_each(|name| group.join(name));
        (0..30).for_each(|_| group.round(&mut random));
        group.join(3);
        (0..30).for_each(|_| group.round(&mut random));
        assert_eq!((group.replays, group.shares()), (12 + 3, vec![3; 4]));
        group.owners = Owners::default();
        group.round(&mut random);
        assert_eq!(group.replays, 12 + 3);
    }
}
