//! C programs, compiled against the committed header and the built library.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use whorl_handshakes::{Hello, Parts, records};
use whorl_snapshot::Snapshot;
use whorl_snapshot::internal::{Folder, Stamp, Totals};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RULES: &str = include_str!("rules.toml");
const BOTS: &str = "[[bot]]\nname = 'acme-monitor'\ncategory = 'monitoring'\naddresses = ['192.0.2.0/28']\n";

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs it in a folder of the files that it reads, and returns what it prints.
fn run(source: &str, library: &str, arguments: &[&str]) -> String {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    write_files(folder);
    // Cargo builds the library into the folder of the tests.
    let library = env::current_exe().unwrap().with_file_name(library);
    let flags = "-std=c99 -Wall -Wextra -Werror -pedantic -o program -lpthread -ldl -lm".split(' ');
    let source = format!("{ROOT}/{source}");
    let include = format!("-I{ROOT}/include");
    succeed(Command::new("cc").current_dir(folder).args([source, include]).arg(library).args(flags));
    succeed(Command::new(folder.join("program")).current_dir(folder).args(arguments))
}

fn write_files(folder: &Path) {
    let wire = records(&Hello::browser().message(), 100);
    let ratios = [1, 2, 3, 4, 5, 0].map(|eighths| Totals::ratio(eighths, if eighths == 0 { 0 } else { 8 }));
    let rows = [(ja4().parse().unwrap(), Totals { reqs: 1234, distinct: [56, 7, 0], ratios, partial: false })];
    let stamp = Stamp { generation: whorl_snapshot::Timestamp::now().as_millis() - 5000, ..Stamp::default() };
    fs::create_dir(folder.join("snapshots")).unwrap();
    Folder::new(folder.join("snapshots")).save(&Snapshot::build(stamp, &rows).unwrap()).unwrap();
    for (name, bytes) in [("hello", &wire[..]), ("rules.toml", RULES.as_bytes()), ("bots.toml", BOTS.as_bytes())] {
        fs::write(folder.join(name), bytes).unwrap();
    }
}

fn ja4() -> String {
    Parts::of(&Hello::browser().wire()).unwrap().ja4('t')
}

#[test]
fn a_hello_is_incomplete_until_its_last_byte_and_a_snapshot_has_its_signals() {
    let wire = Hello::browser().wire();
    let mut reader = whorl_fingerprint::TlsReader::new();
    let ja3 = reader.feed(&wire).unwrap().unwrap().ja3();
    assert_eq!(run("tests/c/look_up.c", "libwhorl.so", &[]), format!("{} {ja3} 1\n", ja4()));
}

#[test]
fn verdicts_follow_the_rules_whether_the_library_is_shared_or_static() {
    for library in ["libwhorl.so", "libwhorl.a"] {
        let verdict: serde_json::Value = serde_json::from_str(&run("tests/c/verdicts.c", library, &[&ja4()])).unwrap();
        assert_eq!((&verdict["action"], &verdict["rule"]), (&"block".into(), &"admin".into()));
        assert_eq!(verdict["signals"]["reqs_1h"], 1234);
    }
}

#[test]
fn bad_arguments_get_an_error_and_a_message() {
    let messages = run("tests/c/misuse.c", "libwhorl.so", &[&ja4()]);
    for part in ["hello: its size is 0", "scorer: it is null", "missing.toml: No such file", "dns: expected", "ip: "] {
        assert!(messages.contains(part), "no {part:?} in:\n{messages}");
    }
}
