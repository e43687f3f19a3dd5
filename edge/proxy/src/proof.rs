//! The proof of work: counters for which BLAKE3 of a seed and the counter starts with a small number.
//!
//! Many easy puzzles take a steadier time than one hard one, and can show progress. BLAKE3, unlike SHA-256, is quick in
//! plain JavaScript, so a browser outruns a script that calls a library for each hash.

/// Together about a million hashes, give or take 18%.
pub(crate) const ZERO_BITS: u32 = 15;
pub(crate) const PUZZLES: usize = 32;

pub(crate) fn seed(ticket: &str) -> blake3::Hash {
    blake3::hash(ticket.as_bytes())
}

/// `solution` is the counters in ascending order, in hex, joined by `-`.
pub(crate) fn holds(seed: &blake3::Hash, solution: &str) -> bool {
    let counters = solution.split('-').take(PUZZLES + 1).map(|counter| u32::from_str_radix(counter, 16));
    let counters: Vec<_> = counters.collect::<Result<_, _>>().unwrap_or_default();
    counters.len() == PUZZLES && counters.is_sorted_by(|a, b| a < b) && counters.iter().all(|it| solves(seed, *it))
}

fn solves(seed: &blake3::Hash, counter: u32) -> bool {
    let hash = blake3::Hasher::new().update(seed.as_bytes()).update(&counter.to_le_bytes()).finalize();
    hash.as_bytes().first_chunk().is_some_and(|word| u32::from_le_bytes(*word).leading_zeros() >= ZERO_BITS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_solution_needs_all_its_counters_each_once_for_its_own_seed() {
        let own = seed("a");
        let counters: Vec<_> = (0..).filter(|it| solves(&own, *it)).take(PUZZLES).map(|it| format!("{it:x}")).collect();
        assert!(holds(&own, &counters.join("-")));
        assert!(!holds(&seed("b"), &counters.join("-")));
        assert!(!holds(&own, &counters[1..].join("-")));
        assert!(!holds(&own, &[&*counters[0]; PUZZLES].join("-")));
        assert!(!holds(&own, &format!("{}-ffffffff", counters[1..].join("-"))));
    }
}
