use fastrand::Rng;
use whorl_protect::{Config, ShownPass};
use whorl_schemas::{Level, ProtectMode, Request};

use crate::world::{CHROME, Crowd, World};
use crate::{GIT, SWARM, assert_stopped, assert_untouched, commit, word};

fn any_shape(rng: &mut Rng) -> String {
    let segments = (0..rng.usize(3..7)).map(|_| format!("/{}", rng.char('a'..='h')));
    format!("forge.example{}/{}", segments.collect::<String>(), rng.u32(..))
}

#[test]
fn invented_hosts_and_paths_hide_no_raid_and_fill_no_table() {
    let urls: [fn(&mut Rng) -> String; 5] = [
        |rng| format!("{}.example/item/{}", word(rng), rng.u32(..)),
        |rng| format!("host-{}.example/item/{}", rng.u32(..100), rng.u32(..)),
        |rng| format!("forge.example/{}/missing/{}", word(rng), word(rng)),
        |rng| {
            format!(
                "forge.example/{}/{}/{}/{}",
                rng.char('a'..='e'),
                rng.char('a'..='f'),
                rng.char('a'..='c'),
                rng.u32(..)
            )
        },
        any_shape,
    ];
    for (number, url) in urls.into_iter().enumerate() {
        let swarm = Crowd { url, ..SWARM };
        let mut world = World::new();
        world.run(120, [swarm]);
        let [swarm, git] = world.run(300, [swarm, GIT]);
        assert!(swarm.served * 100 <= swarm.sent, "{number}: {swarm:?}");
        assert_untouched(git);
    }
}

#[test]
fn a_swarm_that_moves_on_is_followed() {
    let blame = Crowd { name: "blame", per_second: 0.6, url: |rng| commit(rng).replace("commit", "blame"), ..SWARM };
    let mut world = World::new();
    world.run(30, [SWARM]);
    world.run(30, [SWARM, blame]);
    assert_stopped(world.run(300, [SWARM, blame])[1]);
}

#[test]
fn a_forges_pages_for_files_are_pages_to_a_sidecar_too() {
    let url =
        |rng: &mut Rng| format!("{}/src/main.{}", commit(rng), rng.choice(["rs", "c", "js", "css", "json"]).unwrap());
    let swarm = Crowd { url, ..SWARM };
    let mut world = World::with(1, Config { mode: Some(ProtectMode::Auto), is_blind: true, ..Config::default() });
    world.run(30, [swarm]);
    assert_stopped(world.run(120, [swarm])[0]);
}

#[test]
fn the_thin_tail_of_a_swarm_is_stopped_and_the_pages_of_other_sections_stay_open() {
    let main = Crowd { url: |rng| format!("docs.example/manual/{}", rng.u32(..)), ..SWARM };
    let url = |rng: &mut Rng| format!("docs.example/manual{}/{}", "/1".repeat(rng.usize(1..4)), rng.u32(..));
    let tail = Crowd { name: "tail", per_second: 0.15, url, ..SWARM };
    let monitor = Crowd { name: "monitor", per_second: 0.2, url: |_| "docs.example/about".into(), ..SWARM };
    let mut world = World::new();
    world.run(60, [main, tail, monitor]);
    let [main, tail, monitor] = world.run(600, [main, tail, monitor]);
    assert!(tail.sent * 125 > main.sent && tail.served * 250 < main.sent, "{tail:?} beside {main:?}");
    assert_untouched(monitor);
}

#[test]
fn beacons_from_a_few_addresses_hide_no_raid_and_clear_nobody() {
    let mut world = World::new();
    let mut rng = Rng::with_seed(2);
    let mut served = 0;
    for second in 0..90 {
        for number in 0..100 {
            let agent = format!("{CHROME}{}", rng.u32(..));
            let mut forged = Request::default();
            forged.ip = Some([192, 0, 2, number % 3].into());
            forged.ua = Some(&agent);
            forged.host = Some("forge.example");
            forged.path = Some("/ann/tool/commit/1f");
            let now = world.now();
            world.edges[0].beacon(&forged, now);
        }
        served += world.run(1, [SWARM])[0].served * u32::from(second >= 30);
    }
    assert_eq!(served, 0);
}

#[test]
fn a_pass_has_a_budget_of_pages_and_of_addresses() {
    let mut world = World::with(1, Config { mode: Some(ProtectMode::Always), ..Config::default() });
    let pass = |id| ShownPass { id, level: Level::Check, issued: world.now(), since: world.now() };
    let own = pass(1);
    let shared = pass(2);
    assert_eq!(world.run(60, [Crowd { regular: Some((1, Some(own))), follows: true, ..SWARM }])[0].served, 250);

    let now = world.now();
    let is_honoured = |address: &u32| {
        let mut request = Request::default();
        request.ip = Some(address.to_be_bytes().into());
        let facts = world.edges[0].arrive(&request, Some(shared), now).facts();
        facts.add_to(&mut request);
        request.pass.is_some()
    };
    let addresses = (0..1000).filter(is_honoured).count();
    assert!((27..70).contains(&addresses), "{addresses}");
}
