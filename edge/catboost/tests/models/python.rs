//! Models that Python's `catboost` trains, with its predictions. The benchmark shares this file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::TempDir;
use whorl_catboost::Model;

/// What `train.py` wrote.
pub(crate) struct Trained(TempDir);

pub(crate) struct Row {
    pub(crate) floats: Vec<f32>,
    pub(crate) categories: Vec<String>,
    pub(crate) expected: f64,
}

#[derive(Deserialize)]
struct Columns {
    floats: HashMap<String, Vec<u32>>,
    categories: HashMap<String, Vec<String>>,
    expected: Vec<f64>,
}

impl Trained {
    pub(crate) fn new(kinds: &[&str]) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let folder = TempDir::new().unwrap();
        let mut python = Command::new(root.join(".tools/python/bin/python"));
        python.arg(root.join("edge/catboost/tests/models/train.py")).arg(folder.path()).args(kinds);
        let output = python.env("OPENBLAS_NUM_THREADS", "1").output().expect("no Python: run scripts/install-tools");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Self(folder)
    }

    pub(crate) fn path(&self, kind: &str, extension: &str) -> PathBuf {
        self.0.path().join(kind).with_extension(extension)
    }

    pub(crate) fn cbm(&self, kind: &str) -> Vec<u8> {
        fs::read(self.path(kind, "cbm")).unwrap()
    }

    /// The columns are chosen by the names that the model gives.
    pub(crate) fn load(&self, kind: &str) -> (Model, Vec<Row>) {
        let model = Model::from_bytes(&self.cbm(kind)).unwrap_or_else(|error| panic!("{kind}: {error}"));
        let columns: Columns = serde_json::from_slice(&fs::read(self.path(kind, "json")).unwrap()).unwrap();
        let rows = columns.expected.iter().enumerate().map(|(row, &expected)| Row {
            floats: model.float_names().iter().map(|name| f32::from_bits(columns.floats[name][row])).collect(),
            categories: model.category_names().iter().map(|name| columns.categories[name][row].clone()).collect(),
            expected,
        });
        let rows = rows.collect();
        (model, rows)
    }
}
