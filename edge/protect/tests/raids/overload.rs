use whorl_protect::{Cause, Config, ShownPass};
use whorl_schemas::{Level, ProtectMode};

use crate::world::{Crowd, World};
use crate::{AT_HOME, GIT, PEOPLE, SWARM, assert_served, assert_stopped, assert_untouched};

const FOLLOWERS: Crowd = Crowd { follows: true, passes: Some(Level::Check), ..SWARM };

#[test]
fn a_swarm_that_follows_through_is_stopped_once_the_origin_suffers() {
    let mut world = World::small();
    world.run(60, [FOLLOWERS, AT_HOME]);
    let [swarm, people, at_home, git] = world.run(600, [FOLLOWERS, PEOPLE, AT_HOME, GIT]);
    assert_stopped(swarm);
    assert_served(people);
    assert_untouched(at_home);
    assert_untouched(git);
    let raid = world.raid().unwrap();
    assert_eq!((raid.level, raid.cause), (Level::Proof, Cause::Strain));
}

#[test]
fn a_swarm_that_solves_the_proof_queues_behind_known_visitors() {
    let mut world = World::small();
    let pass = ShownPass { id: 1, level: Level::Proof, issued: world.now(), since: world.now() };
    let known = Crowd { name: "known", per_second: 0.2, regular: Some((1, Some(pass))), ..PEOPLE };
    let solvers = Crowd { passes: Some(Level::Proof), ..FOLLOWERS };
    assert_untouched(world.run(90, [known, solvers])[0]);
    let [known, swarm] = world.run(600, [known, solvers]);
    assert_untouched(known);
    assert!(known.slowest_ms <= 3 * world.service_ms, "{known:?}");
    assert!((1800..6000).contains(&swarm.served), "the origin can serve 6,000: {swarm:?}");
    assert_eq!(world.level(), Some(Level::Queue));

    world.run(100, []);
    assert_eq!(world.level(), Some(Level::Proof));
    world.run(560, []);
    assert_eq!(world.level(), None);
}

#[test]
fn spared_requests_are_refused_only_while_they_overload_the_origin() {
    let clones = Crowd { per_second: 30.0, ..GIT };
    let mut world = World::small();
    world.run(90, [clones]);
    let [clones, people] = world.run(120, [clones, AT_HOME]);
    assert!(clones.challenged == 0 && (300..1200).contains(&clones.served), "{clones:?}");
    assert_untouched(people);
    assert!(people.slowest_ms < 1000, "{people:?}");
    world.run(45, []);
    assert_untouched(world.run(60, [Crowd { per_second: 5.0, ..GIT }])[0]);
}

#[test]
fn a_sidecar_goes_by_the_capacity_that_it_is_told() {
    let config = Config { mode: Some(ProtectMode::Auto), origin_capacity: Some(10.0), is_blind: true };
    let mut world = World::with(1, config);
    world.run(120, [Crowd { per_second: 5.0, ..PEOPLE }, GIT]).into_iter().for_each(assert_untouched);
    world.run(60, [FOLLOWERS]);
    let [swarm, git] = world.run(120, [FOLLOWERS, GIT]);
    assert_stopped(swarm);
    assert_untouched(git);
}
