//! Real models, with Python's `catboost` as the reference.

mod python;
mod refusals;

use std::thread;

use python::{Row, Trained};
use whorl_catboost::{Category, Model};

fn hashed(row: &Row) -> Vec<Category> {
    row.categories.iter().map(|text| Category::of(text)).collect()
}

/// Also pins that scoring allocates nothing, from a new thread's first call on.
fn equal_python<const N: usize>(kinds: [&str; N]) -> [Model; N] {
    let trained = Trained::new(&kinds);
    kinds.map(|kind| {
        let (model, rows) = trained.load(kind);
        assert_eq!(rows.len(), 10_000);
        let mut categories = vec![Category::default(); model.category_names().len()];
        let score = || {
            for (index, row) in rows.iter().enumerate() {
                categories.iter_mut().zip(&row.categories).for_each(|(it, text)| *it = Category::of(text));
                let ours = model.predict(&row.floats, &categories);
                let theirs = row.expected;
                assert!((ours - theirs).abs() < 1e-6, "{kind}, row {index}: {ours}, but Python says {theirs}");
            }
        };
        let allocations = thread::scope(|scope| scope.spawn(|| allocation_counter::measure(score)).join().unwrap());
        assert_eq!(allocations.count_total, 0, "{kind}");
        model
    })
}

#[test]
fn floats_and_missing_values_score_as_in_python() {
    equal_python(["floats", "nan_min", "nan_max", "nan_forbidden"]);
}

#[test]
fn categories_score_as_in_python() {
    equal_python(["one_hot", "only_categories", "borders", "buckets", "target_mean", "counter"]);
}

#[test]
fn tuned_ctrs_score_as_in_python() {
    equal_python(["many_classes", "fine_ctrs", "pruned_ctrs"]);
}

#[test]
fn trees_of_any_depth_score_as_in_python() {
    let kinds = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 16].map(|depth| format!("depth_{depth}"));
    equal_python(kinds.each_ref().map(String::as_str));
}

#[test]
fn a_model_with_very_many_splits_scores_as_in_python() {
    equal_python(["many_splits"]);
}

#[test]
fn features_keep_their_names_and_places() {
    let [unused, dropped, unnamed] = equal_python(["unused", "dropped", "unnamed"]);
    assert_eq!(unused.float_names(), ["f0", "f1", "f2", "f3", "f4", "f5"]);
    assert_eq!(unused.category_names(), ["c0", "c1", "c2"]);
    assert_eq!(dropped.float_names(), ["f1", "f3", "f4", "f5"]);
    assert_eq!(dropped.category_names(), ["c1", "c2"]);
    assert_eq!(unnamed.float_names(), ["0", "2", "4", "6", "7", "8"]);
    assert_eq!(unnamed.category_names(), ["1", "3", "5"]);
}

#[test]
fn edited_models_score_as_in_python_and_name_their_loss() {
    let models = equal_python(["scaled", "summed", "no_metadata"]);
    assert_eq!(models.each_ref().map(Model::loss), [Some("Quantile"), Some("Logloss"), None]);
}

#[test]
fn what_a_short_row_lacks_is_missing() {
    let (model, rows) = Trained::new(&["small"]).load("small");
    assert_eq!(model.loss(), Some("Logloss"));
    assert_eq!(model.predict(&[], &[]), model.predict(&[f32::NAN; 2], &[Category::default(); 3]));
    for row in &rows {
        assert_eq!(model.predict(&[0.5], &hashed(row)), model.predict(&[0.5, f32::NAN], &hashed(row)));
    }
}
