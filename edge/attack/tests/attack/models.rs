//! Reading models, and running them both ways.

use std::path::Path;

use whorl_attack::{Error, Inspector, Model};

use crate::python::{BUILT_IN, WRITTEN};
use crate::{of_value, with_query};

fn without_litert(file: &[u8]) -> Result<Model, Error> {
    Model::with_fallback(file, &Path::new(env!("CARGO_MANIFEST_DIR")).join("absent.so"))
}

fn with_litert(name: &str) -> Result<Model, Error> {
    Model::with_fallback(&WRITTEN.files[name], &WRITTEN.library)
}

#[test]
fn the_outputs_are_those_of_litert() {
    let floats = ["linear", "deep", "separate_relu", "unbiased", "five_kinds"]
        .map(|name| (name, &WRITTEN.files[name][..], 1e-4));
    // LiteRT rounds the counts to 8 bits as well.
    let quantised = [("quantised", &WRITTEN.files["quantised"][..], 0.05), ("built-in", BUILT_IN, 0.05)];
    let mut random = fastrand::Rng::with_seed(1);
    for (name, file, tolerance) in floats.into_iter().chain(quantised) {
        let ours = without_litert(file).unwrap();
        let theirs = Model::on_litert(file, &WRITTEN.library).unwrap();
        assert!(format!("{theirs:?}").contains("on_litert: true"));
        let mut undecided = 0;
        for _ in 0..300 {
            let mut grams: Vec<_> =
                (0..random.usize(..100)).map(|_| random.u16(..ours.shape().inputs() as u16)).collect();
            grams.extend_from_within(..grams.len() / 4);
            for (ours, theirs) in ours.predict(&grams).unwrap().into_iter().zip(theirs.predict(&grams).unwrap()) {
                assert!((ours - theirs).abs() < tolerance, "{name}: {ours} and {theirs}");
                undecided += usize::from((0.001..0.999).contains(&ours));
            }
        }
        assert!(undecided > 20, "{name}: outputs of 0 and 1 would agree too easily");
    }
}

#[test]
fn another_operator_runs_through_litert_on_many_threads() {
    let model = with_litert("absolute").unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                let attack = of_value(&model, &"a b ".repeat(500));
                assert_eq!((attack.sqli(), attack.xss(), attack.rce(), attack.truncated()), (99, 75, 1, false));
            });
        }
    });
    assert!(with_litert("wide").unwrap().predict(&[1]).is_some());
}

#[test]
fn a_refusal_says_why() {
    let cases = [
        ("absolute", "has the operator ABS, which needs LiteRT; set WHORL_LITERT"),
        ("custom", "has the operator Homemade, which needs LiteRT"),
        ("wide", "FULLY_CONNECTED with 129 outputs, more than 128"),
        ("quantised_twice", "quantised weights after the first layer, which needs LiteRT"),
        ("quantised_of_three", "quantised weights, which needs LiteRT"),
        ("three_of_five", "output must be one float32 tensor of shape [1, 5], and it is of shape [1, 3]"),
        ("infinite", "damaged: a weight is not finite"),
        ("integers", "input must be one float32 tensor of shape [1, 8192], and it is of type number 9"),
        ("narrow_input", "and it is of shape [1, 100]"),
        ("two_outputs", "output must be one float32 tensor of shape [1, 3], and it is of shape [1, 2]"),
    ];
    for (name, expected) in cases {
        let message = without_litert(&WRITTEN.files[name]).unwrap_err().to_string();
        assert!(message.contains(expected), "{name}: {message}");
    }
    assert_eq!(Model::from_bytes(b"CBM1 and so on").unwrap_err(), Error::NotAModel);
    let message = with_litert("custom").unwrap_err().to_string();
    assert!(message.contains("the operator Homemade, and LiteRT cannot run it"), "{message}");
}

#[test]
fn a_value_on_which_the_model_fails_counts_as_unrated_every_time() {
    let model = with_litert("not_a_number").unwrap();
    let mut inspector = Inspector::default();
    for _ in 0..2 {
        assert!(inspector.inspect(&model, &with_query("q=a+b")).truncated());
    }
    let model_inputs = Model::built_in().shape().inputs() as u16;
    assert_eq!(Model::built_in().predict(&[1, model_inputs]), None);
}

#[test]
fn the_cache_does_not_outlast_its_model() {
    let built_in = Model::built_in();
    let constant = without_litert(&WRITTEN.files["constant"]).unwrap();
    let mut inspector = Inspector::default();
    let mut is_flagged = |model| inspector.inspect(model, &with_query("q=red+shoes")).score() <= 50;
    assert_eq!([&built_in, &built_in, &constant, &built_in].map(&mut is_flagged), [false, false, true, false]);
    assert_eq!(inspector.cache_counts(), (1, 4));
}

#[test]
fn a_damaged_file_is_refused_or_runs() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut refused = 0;
    for round in 0..1500 {
        let mut file = WRITTEN.files[if round % 5 == 0 { "quantised" } else { "separate_relu" }].clone();
        // The weights lie between the tables at either end.
        let from_end = random.usize(..800);
        let at = if random.bool() { from_end } else { file.len() - 1 - from_end };
        if random.u8(..10) == 0 {
            file.truncate(at)
        } else {
            file[at] = random.u8(..)
        }
        match without_litert(&file) {
            Ok(model) => assert!((1..=99).contains(&of_value(&model, "a 'b'").score())),
            Err(_) => refused += 1,
        }
    }
    assert!((100..1400).contains(&refused), "{refused}");
}
