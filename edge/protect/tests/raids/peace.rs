use whorl_protect::{Config, Content, Pool};
use whorl_schemas::ProtectMode;

use crate::world::{Crowd, World};
use crate::{GIT, PEOPLE, SWARM, assert_untouched};

const READERS: Crowd = Crowd { per_second: 15.0, ..PEOPLE };

#[test]
fn none_of_these_is_a_raid() {
    let article = |_: &mut _| "blog.example/post".into();
    for (what, crowd) in [
        ("readers of rare pages", READERS),
        ("a rush to one article", Crowd { per_second: 90.0, url: article, ..READERS }),
        ("prefetches", Crowd { headers: &[("sec-fetch-mode", "navigate"), ("sec-purpose", "prefetch")], ..SWARM }),
        ("link previews of one article", Crowd { per_second: 50.0, url: article, agent: "Mastodon/4.3.1", ..GIT }),
        ("one script", Crowd { regular: Some((1, None)), ..SWARM }),
        ("clones", Crowd { per_second: 30.0, ..GIT }),
    ] {
        let mut world = World::new();
        let without_beacon = Crowd { name: "text browsers", per_second: 0.4, ..SWARM };
        world.run(600, [crowd, without_beacon]).into_iter().for_each(assert_untouched);
        assert!(world.view().raids.is_empty(), "{what}");
    }
}

#[test]
fn a_page_that_may_load_nothing_is_no_evidence() {
    let mut world = World::new();
    world.page = Content::SealedPage;
    assert_untouched(world.run(300, [READERS])[0]);
}

#[test]
fn an_origin_that_is_always_slow_does_not_suffer() {
    let mut world = World::new();
    world.service_ms = 2500;
    assert_untouched(world.run(300, [READERS])[0]);
}

#[test]
fn a_beacon_counts_at_another_edge_than_its_pages() {
    let mut world = World::with(3, Config { mode: Some(ProtectMode::Auto), ..Config::default() });
    world.pool = Some(Pool::default());
    assert_untouched(world.run(300, [READERS])[0]);
}
