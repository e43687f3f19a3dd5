//! Raids and peace in simulated time. `scripts/bench arena` does the same with real programs.

mod evasion;
mod overload;
mod peace;
mod swarms;
mod world;

use fastrand::Rng;
use whorl_schemas::Level;

use crate::world::{CHROME, Crowd, Fate};

const SWARM: Crowd = Crowd {
    name: "swarm",
    per_second: 15.0,
    url: commit,
    agent: CHROME,
    headers: &[("accept", "text/html"), ("sec-fetch-mode", "navigate")],
    follows: false,
    passes: None,
    regular: None,
};
const PEOPLE: Crowd = Crowd { name: "people", per_second: 1.0, follows: true, passes: Some(Level::Proof), ..SWARM };
const AT_HOME: Crowd = Crowd { name: "at home", url: |_| "forge.example/".into(), ..PEOPLE };
const GIT: Crowd = Crowd {
    name: "git",
    per_second: 0.5,
    url: |rng| format!("forge.example/{}/{}.git/info/refs?service=git-upload-pack", word(rng), word(rng)),
    agent: "git/2.39.5",
    headers: &[("accept", "*/*")],
    ..SWARM
};

fn word(rng: &mut Rng) -> String {
    (0..6).map(|_| rng.lowercase()).collect()
}

fn commit(rng: &mut Rng) -> String {
    format!("forge.example/{}/{}/commit/{:x}1", word(rng), word(rng), rng.u64(..))
}

#[track_caller]
fn assert_stopped(swarm: Fate) {
    assert!(swarm.sent > 100 && swarm.served * 100 <= swarm.sent, "{swarm:?}");
}

#[track_caller]
fn assert_served(crowd: Fate) {
    assert!(crowd.sent > 0 && crowd.served == crowd.sent, "{crowd:?}");
}

#[track_caller]
fn assert_untouched(crowd: Fate) {
    assert_served(crowd);
    assert_eq!(crowd.challenged, 0, "{crowd:?}");
}
