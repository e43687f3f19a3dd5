//! Models that Python writes with LiteRT's own schema, and the library from the same package.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub(crate) const BUILT_IN: &[u8] = include_bytes!("../../data/attack.tflite");

pub(crate) struct Written {
    pub(crate) library: PathBuf,
    pub(crate) files: HashMap<String, Vec<u8>>,
}

pub(crate) static WRITTEN: LazyLock<Written> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let folder = tempfile::tempdir().unwrap();
    let mut python = Command::new(root.join(".tools/python/bin/python"));
    python.arg(root.join("edge/attack/tests/attack/models.py")).arg(folder.path());
    python.env("PYTHONPATH", root.join("training")).env("OPENBLAS_NUM_THREADS", "1");
    let output = python.output().expect("no Python: run scripts/install-tools");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let entries = fs::read_dir(folder.path()).unwrap().map(Result::unwrap);
    Written {
        library: String::from_utf8(output.stdout).unwrap().trim().into(),
        files: entries.map(|file| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap())).collect(),
    }
});
