use std::path::{Path, PathBuf};

/// The root of the checkout that this crate was built in.
pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in load-tests/testbed")
}

/// The folder in which `scripts/install-tools` put `tool`.
pub fn installed(tool: &str) -> PathBuf {
    let dir = checkout().join(".tools").join(tool);
    assert!(dir.join(".version").exists(), "{tool} is not in {}\n  help: run scripts/install-tools", dir.display());
    dir
}
