//! Fetches the page's view library with npm, which checks it against the lock file.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    for name in ["package.json", "package-lock.json"] {
        println!("cargo::rerun-if-changed=../{name}");
        fs::copy(Path::new("..").join(name), out.join(name))?;
    }
    let flags = ["--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"];
    match Command::new("npm").arg("ci").args(flags).current_dir(&out).status() {
        Ok(status) if status.success() => {}
        Ok(status) => println!("cargo::error=npm could not fetch Preact for the dashboard ({status})"),
        Err(error) => println!("cargo::error=building the dashboard needs npm, which did not start: {error}"),
    }
    Ok(())
}
