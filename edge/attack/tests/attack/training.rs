//! The training code, on a small task.

use std::collections::BTreeSet;

use whorl_attack::{Model, Shape};

use crate::python::WRITTEN;

const GRAMS: usize = Shape::FiveKinds.inputs() - 16;

#[test]
fn training_finds_the_window_that_matters() {
    let model = Model::from_bytes(&WRITTEN.files["fitted"]).unwrap();
    let flags = |gram: usize| model.predict(&[gram as u16, gram as u16, 1, 2, 3]).unwrap().map(|chance| chance > 0.5);
    for kind in 0..5 {
        assert_eq!(flags(GRAMS - 5 + kind), std::array::from_fn(|other| other == kind));
    }
    assert_eq!(flags(4), [false; 5]);
}

#[test]
fn the_seed_decides_the_file() {
    assert!(WRITTEN.files["fitted"] == WRITTEN.files["fitted_again"]);
    assert!(WRITTEN.files["fitted"] != WRITTEN.files["fitted_otherwise"]);
}

#[test]
fn the_parts_share_no_family_and_each_has_every_kind() {
    let mut seen = BTreeSet::new();
    for part in ["CORE", "VALIDATION", "HELD_OUT"] {
        let families: BTreeSet<_> = str::from_utf8(&WRITTEN.files[part]).unwrap().lines().collect();
        let kinds: BTreeSet<_> = families.iter().map(|family| family.split_once('/').unwrap().0).collect();
        assert_eq!(kinds, BTreeSet::from(["benign", "rce", "sqli", "template", "traversal", "xss"]), "{part}");
        assert!(families.into_iter().all(|family| seen.insert(family)), "{part}");
    }
}
