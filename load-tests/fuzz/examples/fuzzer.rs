//! libFuzzer around the target that `FUZZ_TARGET` names. One program serves all, since each link takes a while.
//! Without that variable, it writes each target's first inputs into `corpus/`, and prints the targets' names.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs, io, process};

use whorl_fuzz::{Target, targets};

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        targets().iter().try_for_each(write_seeds).expect("the corpus can be written");
        process::exit(0);
    };
    targets().into_iter().find(|target| target.name == name).expect("a target's name in FUZZ_TARGET")
});

fn write_seeds(target: &Target) -> io::Result<()> {
    let folder = format!("corpus/{}", target.name);
    fs::create_dir_all(&folder)?;
    println!("{}", target.name);
    target.seeds.iter().enumerate().try_for_each(|(number, seed)| fs::write(format!("{folder}/{number}"), seed))
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| TARGET.check(bytes));
