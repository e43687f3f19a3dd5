use whorl_catboost::{Error, Model};

use crate::hashed;
use crate::python::Trained;

#[test]
fn unsupported_models_are_refused_by_name() {
    let cases = [
        ("depthwise", "non-symmetric trees"),
        ("lossguide", "non-symmetric trees"),
        ("multi_class", "2 outputs"),
        ("uncertainty", "2 outputs"),
        ("text", "text features"),
        ("embedding", "embedding features"),
    ];
    let trained = Trained::new(&cases.map(|(kind, _)| kind));
    for (kind, reason) in cases {
        let error = Model::from_bytes(&trained.cbm(kind)).unwrap_err();
        assert!(matches!(&error, Error::Unsupported(what) if what.starts_with(reason)), "{kind}: {error}");
    }
}

#[test]
fn a_file_of_the_wrong_length_or_format_is_refused() {
    let cbm = Trained::new(&["small"]).cbm("small");
    let refusal = |bytes: &[u8]| Model::from_bytes(bytes).unwrap_err();
    assert_eq!(refusal(b""), Error::NotAModel);
    assert_eq!(refusal(br#"{"oblivious_trees": []}"#), Error::NotAModel);
    for length in 4..cbm.len() {
        assert_eq!(refusal(&cbm[..length]), Error::Damaged("the file is cut off"), "at {length}");
    }
    assert_eq!(refusal(&[&cbm[..], &[0]].concat()), Error::Damaged("the file goes on after the model's end"));
}

#[test]
fn damage_causes_no_panic_and_no_large_allocation() {
    let trained = Trained::new(&["small", "many_classes"]);
    let mut random = fastrand::Rng::with_seed(1);
    for (kind, rounds) in [("small", 40_000), ("many_classes", 1000)] {
        let sound = trained.cbm(kind);
        let (_, rows) = trained.load(kind);
        let mut refused = 0;
        for round in 0..rounds {
            let mut cbm = sound.clone();
            for _ in 0..random.usize(1..=4) {
                let words = cbm.as_chunks_mut::<4>().0;
                let word = &mut words[random.usize(..words.len())];
                let old = u32::from_le_bytes(*word);
                let choices = [0, u32::MAX, u32::MAX / 2, random.u32(..64), random.u32(..), old.wrapping_add(4)];
                let new = if random.bool() { old ^ (1 << random.u32(..32)) } else { random.choice(choices).unwrap() };
                *word = new.to_le_bytes();
            }
            let memory = allocation_counter::measure(|| match Model::from_bytes(&cbm) {
                Ok(model) => {
                    let finite = rows[..5].iter().all(|row| model.predict(&row.floats, &hashed(row)).is_finite());
                    assert!(finite, "{kind}, round {round}");
                }
                Err(_) => refused += 1,
            });
            assert!(memory.bytes_max < 16 * cbm.len() as u64, "{kind}, round {round}: {memory:?}");
        }
        // Damage to a leaf, a count or the metadata cannot be noticed, so both outcomes must have been exercised.
        assert!((rounds / 20..rounds * 19 / 20).contains(&refused), "{kind}: {refused} refused");
    }
}
