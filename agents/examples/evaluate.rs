//! Measures the classifier against labelled agents.
//!
//! ```text
//! cargo run -p whorl-agents --example evaluate -- agents.tsv
//! ```
//!
//! Each line holds a label, a name and a User-Agent, separated by tabs; a header line is skipped. The label
//! `browser` marks a browser, and any other label marks the rest. The two rates go to standard output; the agents
//! that were misjudged and the time taken go to standard error.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, fs};

use whorl_agents::classify;

const HEADER: &str = "label\tname\tuser_agent";
const TIMING_ROUNDS: usize = 100;

struct Row<'a> {
    label: &'a str,
    ua: &'a str,
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), String> {
    let path = env::args().nth(1).ok_or("no file given\n  help: pass a TSV of label, name and user_agent")?;
    let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {path}: {error}"))?;
    let rows = parse(&text).map_err(|line| format!("{path}:{line} does not have three tab-separated fields"))?;
    if rows.is_empty() {
        return Err(format!("{path} holds no agents"));
    }

    for Row { label, ua } in &rows {
        let agent = classify(ua);
        if agent.is_browser() != (*label == "browser") {
            eprintln!("{label} judged {agent:?}: {ua}");
        }
    }
    eprintln!("{:.0} ns per agent", ns_per_agent(&rows));

    let (browsers, rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.label == "browser");
    print_rate("browsers", &browsers);
    print_rate("the rest", &rest);
    Ok(())
}

/// Fails with the number of the first malformed line.
fn parse(text: &str) -> Result<Vec<Row<'_>>, usize> {
    let lines = text.lines().zip(1..).filter(|&(line, _)| !line.is_empty() && line != HEADER);
    lines
        .map(|(line, number)| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [label, _name, ua] => Ok(Row { label, ua }),
            _ => Err(number),
        })
        .collect()
}

fn ns_per_agent(rows: &[Row]) -> f64 {
    let start = Instant::now();
    for row in (0..TIMING_ROUNDS).flat_map(|_| rows) {
        black_box(classify(black_box(row.ua)));
    }
    start.elapsed().as_nanos() as f64 / (TIMING_ROUNDS * rows.len()) as f64
}

fn print_rate(group: &str, rows: &[Row]) {
    let count = rows.iter().filter(|row| classify(row.ua).is_browser()).count();
    match rows.len() {
        0 => println!("{group}: none in the file"),
        total => {
            let percent = 100.0 * count as f64 / total as f64;
            println!("{group}: {count} of {total} count as browsers ({percent:.2}%)");
        }
    }
}
