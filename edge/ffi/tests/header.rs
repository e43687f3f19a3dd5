use std::path::Path;
use std::{env, fs};

#[test]
fn the_committed_header_is_what_the_source_generates() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let bindings = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs")).generate().unwrap();
    let mut generated = Vec::new();
    let header = root.join("include/whorl.h");
    bindings.write(&mut generated);
    if env::var_os("WHORL_WRITE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(
        fs::read(&header).unwrap() == generated,
        "include/whorl.h is stale\n  help: WHORL_WRITE_HEADER=1 cargo test -p whorl-ffi --test header"
    );
}
