//! What some events of one key in one minute add up to.

use datasketches::hll::{HllSketch, HllType};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Counters, Load, Observation, ValueHash};

/// Distinct counts are exact up to this. It is part of what a sketch means: one exists only for more values.
pub(super) const EXACT_UP_TO: usize = 128;
/// 4,096 registers, for a standard error of 1.6%.
pub(super) const LG_K: u8 = 12;

/// Up to here, the observations themselves take less room than their sum.
const LISTED_UP_TO: usize = 8;

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Slice {
    One(Observation),
    Listed(Vec<Observation>),
    Summed(Box<Summed>),
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Summed {
    pub(super) counters: Counters,
    pub(super) sets: [Set; 3],
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Set {
    Exact(Vec<ValueHash>),
    Sketch(#[serde(serialize_with = "write_sketch", deserialize_with = "read_sketch")] HllSketch),
}

impl Slice {
    #[inline]
    pub(super) fn add(&mut self, observation: Observation) {
        match self {
            Self::Summed(summed) => summed.add(&observation),
            Self::One(first) => *self = Self::Listed(vec![*first, observation]),
            Self::Listed(listed) if listed.len() < LISTED_UP_TO => listed.push(observation),
            Self::Listed(listed) => {
                let mut summed = Box::<Summed>::default();
                listed.iter().chain([&observation]).for_each(|observation| summed.add(observation));
                *self = Self::Summed(summed);
            }
        }
    }

    #[inline]
    pub(super) fn load(&self) -> Load {
        let observations = match self {
            Self::One(observation) => std::slice::from_ref(observation),
            Self::Listed(listed) => listed,
            Self::Summed(summed) => return Load::of_sum(&summed.counters),
        };
        let mut load = Load::default();
        observations.iter().for_each(|it| load.add(Load::of_one(it.weight, &it.facts)));
        load
    }
}

impl Summed {
    #[inline]
    fn add(&mut self, observation: &Observation) {
        self.counters.add(observation);
        for (set, value) in self.sets.iter_mut().zip(observation.values) {
            if let Some(value) = value {
                set.insert(value);
            }
        }
    }
}

impl Default for Set {
    fn default() -> Self {
        Self::Exact(Vec::new())
    }
}

impl Set {
    #[inline]
    fn insert(&mut self, value: ValueHash) {
        match self {
            Self::Sketch(sketch) => sketch.update(value.bits()),
            Self::Exact(values) if values.contains(&value) => {}
            Self::Exact(values) if values.len() < EXACT_UP_TO => values.push(value),
            Self::Exact(values) => {
                let mut sketch = HllSketch::new(LG_K, HllType::Hll8).expect("LG_K is in range");
                values.iter().chain([&value]).for_each(|value| sketch.update(value.bits()));
                *self = Self::Sketch(sketch);
            }
        }
    }
}

fn write_sketch<S: Serializer>(sketch: &HllSketch, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&sketch.serialize())
}

fn read_sketch<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HllSketch, D::Error> {
    let bytes = <&[u8]>::deserialize(deserializer)?;
    let sketch = HllSketch::deserialize(bytes).map_err(D::Error::custom)?;
    // The library takes a sparse sketch with an empty entry, and then writes one that it cannot read.
    if bytes.len() < 1 << LG_K {
        HllSketch::deserialize(&sketch.serialize()).map_err(D::Error::custom)?;
    }
    // Merging a coarser sketch would coarsen the window's.
    if sketch.lg_config_k() == LG_K { Ok(sketch) } else { Err(D::Error::custom("a sketch of another size")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sketch_with_an_empty_entry_is_refused() {
        let mut sketch = HllSketch::new(LG_K, HllType::Hll8).unwrap();
        (0..200u64).for_each(|value| sketch.update(value));
        let mut bytes = postcard::to_stdvec(&Set::Sketch(sketch)).unwrap();
        assert!(postcard::from_bytes::<Set>(&bytes).is_ok());
        *bytes.last_chunk_mut().unwrap() = [0; 4];
        assert!(postcard::from_bytes::<Set>(&bytes).is_err());
    }
}
