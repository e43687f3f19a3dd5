//! One row through 500 trees of depth 6, beside the C++ that CatBoost exports for the same model. Both sides start
//! from the categories' text, and each timing includes one reading of the clock.

#[path = "../../edge/catboost/tests/models/python.rs"]
mod python;

use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use libloading::Library;
use python::{Row, Trained};
use whorl_catboost::Category;

/// The two sides take turns, so that a change in the machine's load falls on both.
const ROUNDS: usize = 20;

fn main() -> Result<()> {
    let kinds = [("benchmark_one_hot", "one-hot"), ("benchmark_ctr", "CTRs")];
    let trained = Trained::new(&kinds.map(|(kind, _)| kind));
    for (kind, label) in kinds {
        let (model, rows) = trained.load(kind);
        let peer = Peer::compile(&trained.path(kind, "cpp"), &rows)?;
        let mut categories = vec![Category::default(); model.category_names().len()];
        let mut ours = |index: usize| {
            let row: &Row = &rows[index];
            categories.iter_mut().zip(&row.categories).for_each(|(it, text)| *it = Category::of(text));
            model.predict(&row.floats, &categories)
        };

        let before = (peer.allocation_count)();
        for (index, row) in rows.iter().enumerate() {
            let whorl = ours(index);
            let cpp = peer.predict(index);
            let python = row.expected;
            let agree = (whorl - cpp).abs() < 1e-6 && (whorl - python).abs() < 1e-6;
            ensure!(agree, "{label}, row {index}: Whorl says {whorl}, the C++ {cpp} and Python {python}");
        }
        let peer_allocations = (peer.allocation_count)() - before;
        let allocations = allocation_counter::measure(|| (0..rows.len()).for_each(|index| _ = black_box(ours(index))));

        let mut whorl = Histogram::new(3)?;
        let mut cpp = Histogram::new(3)?;
        for _ in 0..ROUNDS {
            time(&mut whorl, rows.len(), &mut ours)?;
            time(&mut cpp, rows.len(), |index| peer.predict(index))?;
        }
        println!(
            "500 trees of depth 6, {} floats and {} categories as {label}",
            rows[0].floats.len(),
            categories.len()
        );
        for (name, nanos, allocations) in [("Whorl", &whorl, allocations.count_total), ("C++", &cpp, peer_allocations)]
        {
            let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|quantile| nanos.value_at_quantile(quantile));
            let allocations = allocations as f64 / rows.len() as f64;
            println!("  {name:5}  p50 {p50} ns, p99 {p99} ns, p99.9 {p999} ns, {allocations} allocations a row");
        }
        let [cpp, whorl] = [cpp, whorl].map(|nanos| nanos.value_at_quantile(0.5));
        let ratio = cpp as f64 / whorl as f64;
        println!("| CatBoost with {label}, ns | Its exported C++ | {cpp} | {whorl} | {ratio:.1} | 2 |");
    }
    Ok(())
}

fn time(nanos: &mut Histogram<u64>, rows: usize, mut predict: impl FnMut(usize) -> f64) -> Result<()> {
    for index in 0..rows {
        let started = Instant::now();
        black_box(predict(black_box(index)));
        nanos.record(started.elapsed().as_nanos() as u64)?;
    }
    Ok(())
}

/// The exported model, loaded into this process with its own copy of the rows.
struct Peer {
    rows: usize,
    predict: unsafe extern "C" fn(usize) -> f64,
    allocation_count: extern "C" fn() -> u64,
    _library: Library,
}

impl Peer {
    fn compile(exported: &Path, rows: &[Row]) -> Result<Self> {
        let object = exported.with_extension("so");
        let mut compiler = Command::new("g++");
        // -Bsymbolic binds the model's allocations to the `operator new` that counts them.
        compiler.args(["-std=c++17", "-O3", "-DNDEBUG", "-shared", "-fPIC", "-fno-semantic-interposition"]);
        compiler.args(["-Wl,-Bsymbolic", concat!(env!("CARGO_MANIFEST_DIR"), "/model.cpp")]);
        compiler.arg("-include").arg(exported).arg("-o").arg(&object);
        ensure!(compiler.status().context("cannot run g++")?.success(), "the exported model does not compile");

        // SAFETY: the library was just built from model.cpp, which has these signatures and copies what it is given.
        // It stays loaded for as long as the pointers into it are kept.
        unsafe {
            let library = Library::new(&object)?;
            let add_row = *library.get::<unsafe extern "C" fn(*const f32, usize)>(b"add_row")?;
            let add_category = *library.get::<unsafe extern "C" fn(*const u8, usize)>(b"add_category")?;
            for row in rows {
                add_row(row.floats.as_ptr(), row.floats.len());
                row.categories.iter().for_each(|text| add_category(text.as_ptr(), text.len()));
            }
            let predict = *library.get(b"predict")?;
            let allocation_count = *library.get(b"allocation_count")?;
            Ok(Self { rows: rows.len(), predict, allocation_count, _library: library })
        }
    }

    fn predict(&self, row: usize) -> f64 {
        assert!(row < self.rows);
        // SAFETY: the library holds this row.
        unsafe { (self.predict)(row) }
    }
}
