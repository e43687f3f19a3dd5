use super::*;
use crate::{Facts, HashKey, LAST_MINUTE};

/// Near its end, stamps start again.
const START: u32 = 29_000 * 1024 - 100;

/// A tally in one form, with the room that keeps it so.
struct Form {
    tally: Tally,
    scratch: Scratch,
}

impl Form {
    fn packed(lg_k: u8) -> Self {
        Self { tally: Tally::default(), scratch: Scratch::new(lg_k) }
    }

    fn logged(lg_k: u8) -> Self {
        Self { tally: Tally::default(), scratch: Scratch::new(lg_k).roomy() }
    }

    fn is_packed(&self) -> bool {
        matches!(self.tally.parts().1, Some(Sums::Packed(_)))
    }

    /// Takes in the slices of another, as from a checkpoint.
    fn load(mut self, other: &Self) -> Self {
        let mut bytes = Vec::new();
        other.tally.lists(|kind, words| {
            Slice::pieces(words).for_each(|piece| Slice::write(kind, piece.iter().copied(), &mut bytes));
        });
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            self.tally.merge(Slice::read(&mut rest).unwrap(), &mut self.scratch);
        }
        self
    }

    fn figures(&mut self) -> (Totals, Pace) {
        let totals = self.tally.totals(&mut self.scratch, true);
        let plainly = Pace::of(&self.tally, &mut Vec::new());
        assert!(self.tally.pace().is_none_or(|pace| pace == plainly));
        (totals, plainly)
    }
}

fn sighting(random: &mut fastrand::Rng, key: &HashKey, minute: u32, values: [u32; 3]) -> Sighting {
    let values = values.map(|count| (random.u8(..20) > 0).then(|| key.hash(&random.u32(..count).to_le_bytes())));
    let facts = Facts::new([None, Some(true), Some(random.bool()), None, Some(random.bool()), None]);
    let weight = if random.u8(..50) == 0 { random.u32(1..) >> random.u32(..32) | 1 } else { 1 };
    Sighting::new(Minute(minute), values, facts, weight)
}

#[test]
fn packed_sums_give_the_figures_of_logs_through_late_events_expiry_and_checkpoints() {
    let random = &mut fastrand::Rng::with_seed(1);
    let key = HashKey::new("key");
    let shapes = [(8, [3, 140, 1000]), (30, [128, 129, 135]), (60, [60, 400, 1 << 30]), (900, [200, 5000, 1 << 30])];
    for (lg_k, (most_a_minute, values)) in [7, 12].into_iter().flat_map(|lg_k| shapes.map(|shape| (lg_k, shape))) {
        let mut plain = Form::logged(lg_k);
        let mut packed = Form::packed(lg_k);
        // As a released ranker would go on from a checkpoint of packed sums.
        let mut unpacked = Form::logged(lg_k);
        let mut was_packed = false;
        for now in START..START + 220 {
            let events = if now < START + 150 { random.u32(..most_a_minute) } else { 0 };
            let ticks_in = [2, 10, 1000][random.usize(..3)];
            for _ in 0..events {
                let late = if random.u8(..10) == 0 { random.u32(..60) } else { 0 };
                let sighting = sighting(random, &key, now - late, values);
                for form in [&mut plain, &mut packed, &mut unpacked] {
                    form.tally.add(sighting, &mut form.scratch);
                }
                if random.u32(..ticks_in) == 0 {
                    assert_eq!(packed.figures(), plain.figures());
                }
            }
            match random.u8(..30) {
                0 => unpacked = Form::logged(lg_k).load(&packed),
                1 => packed = Form::packed(lg_k).load(&packed),
                2 => packed = Form::packed(lg_k).load(&unpacked),
                _ => {}
            }
            was_packed |= packed.is_packed();
            let left = [&mut plain, &mut packed, &mut unpacked].map(|form| form.tally.expire(Minute(now - 58)));
            assert_eq!(left, [left[0]; 3]);
            assert_eq!([packed.figures(), unpacked.figures()], [plain.figures(); 2]);
        }
        assert!(was_packed && packed.tally.parts().1.is_none());
    }
}

#[test]
fn sums_are_unpacked_for_a_minute_that_stamps_cannot_tell_apart() {
    let key = HashKey::new("key");
    let cases = [(START + 1023, true), (START + 1024, false), (START - 1024, false), (LAST_MINUTE.0, false)];
    for (minute, stays_packed) in cases {
        let [mut packed, mut plain] = [Form::packed(7), Form::logged(7)].map(|mut form| {
            let random = &mut fastrand::Rng::with_seed(1);
            for minute in [START; 500].into_iter().chain([minute; 50]) {
                form.tally.add(sighting(random, &key, minute, [5, 100, 1000]), &mut form.scratch);
            }
            form
        });
        assert_eq!(packed.figures(), plain.figures());
        assert_eq!(packed.is_packed(), stays_packed);
        assert_eq!(packed.tally.expire(Minute(START + 1)), plain.tally.expire(Minute(START + 1)));
        assert_eq!(packed.figures(), plain.figures());
    }
}

#[test]
fn sums_are_unpacked_for_a_weight_that_has_too_many_digits() {
    let mut form = Form::packed(7);
    for (weight, reqs, is_packed) in [((1 << 56) - 1, (1 << 56) - 1, true), (1, 1 << 56, false)] {
        form.scratch.words.clear();
        Count { minute: Minute(START), facts: Facts::default(), weight }.write(&mut form.scratch.words);
        form.tally.add_words(Kind::Counts, &mut form.scratch);
        assert_eq!((form.figures().1.reqs, form.is_packed()), (reqs, is_packed));
    }
}
