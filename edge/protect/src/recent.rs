use foldhash::HashMap;

/// A map that keeps its most recently used keys: at least `KEYS`, and at most twice as many.
#[derive(Debug)]
pub(crate) struct Recent<T, const KEYS: usize> {
    newer: HashMap<u64, T>,
    older: HashMap<u64, T>,
}

impl<T, const KEYS: usize> Default for Recent<T, KEYS> {
    fn default() -> Self {
        Self { newer: HashMap::default(), older: HashMap::default() }
    }
}

impl<T: Default, const KEYS: usize> Recent<T, KEYS> {
    pub(crate) fn get(&self, key: u64) -> Option<&T> {
        self.newer.get(&key).or_else(|| self.older.get(&key))
    }

    pub(crate) fn entry(&mut self, key: u64) -> &mut T {
        if self.newer.len() >= KEYS && !self.newer.contains_key(&key) {
            std::mem::swap(&mut self.newer, &mut self.older);
            let kept = self.newer.remove(&key);
            self.newer.clear();
            self.newer.extend(kept.map(|value| (key, value)));
        }
        self.newer.entry(key).or_insert_with(|| self.older.remove(&key).unwrap_or_default())
    }

    pub(crate) fn remove(&mut self, key: u64) {
        self.newer.remove(&key);
        self.older.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_in_use_outlasts_any_number_of_others() {
        let mut recent = Recent::<u32, 10>::default();
        for key in 1..=1000 {
            *recent.entry(key) += 1;
            if key % 5 == 0 {
                *recent.entry(0) += 1;
            }
            assert!(recent.newer.len() + recent.older.len() <= 20);
        }
        assert_eq!(recent.get(0), Some(&200));
        assert_eq!(recent.get(1), None);
    }
}
