//! Follows a pulled folder and prints one fingerprint's signals whenever a new generation arrives.
//!
//! ```sh
//! whorl pull http://127.0.0.1:8080 --into snapshots &
//! cargo run -p whorl-snapshot --example lookup -- snapshots t13d1516h2_8daaf6152771_e5627efa2ab1
//! ```

use std::{env, error::Error, thread, time::Duration};

use whorl_snapshot::{Ja4, Reader, Snapshot};

fn main() -> Result<(), Box<dyn Error>> {
    let (Some(folder), Some(ja4)) = (env::args().nth(1), env::args().nth(2)) else {
        return Err("usage: lookup FOLDER JA4".into());
    };
    let ja4: Ja4 = ja4.parse()?;
    let reader = Reader::watch(folder)?;
    let mut shown = None;
    loop {
        let generation = reader.with(Snapshot::generation);
        if generation != shown {
            shown = generation;
            let age = reader.age().unwrap_or_default();
            match reader.get(&ja4) {
                Some(signals) => println!("{age:?} old: {} requests, rank {}", signals.reqs_1h, signals.reqs_rank_1h),
                None => println!("{age:?} old: not seen in the last hour"),
            }
        }
        thread::sleep(Duration::from_millis(100));
    }
}
