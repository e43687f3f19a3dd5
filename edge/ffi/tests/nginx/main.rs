//! Real nginx and real clients, through the recipe in `deploy/nginx-lua`.

mod connections;
mod relay;
mod site;

use std::fs;
use std::process::Command;

use whorl_snapshot::internal::{Folder, Stamp, Totals};
use whorl_snapshot::{Snapshot, Timestamp};
use whorl_testbed::{CHROMIUM, Process, free_port, header, wait_for};

use crate::relay::Relay;
use crate::site::{PATIENCE, Site, curl};

const RULES: &str = include_str!("rules.toml");
const FORGED: [&str; 8] =
    ["-H", "cf-ja4: forged", "-H", "CF-Bot-Score: forged", "-H", "cf-verified-bot: forged", "-H", "cf_ja4: forged"];

#[test]
fn the_origin_and_the_log_get_the_ja4_of_what_chromium_sent() {
    let site = Site::start(RULES, &[]);
    let relay = Relay::start(site.https, None);
    let profile = tempfile::tempdir().unwrap();
    let version = Command::new("chromium").arg("--version").output().unwrap().stdout;
    let version = String::from_utf8(version).unwrap();
    let major = version.split([' ', '.']).nth(1).unwrap();
    let agent = format!(
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{major}.0.0.0 Safari/537.36"
    );
    let mut command = Command::new("sh");
    command.args(["-c", &format!("exec {CHROMIUM} --disable-quic https://site.test:{}/page", relay.port)]);
    command.env("DIR", profile.path()).env("AGENT", &agent);
    let _chromium = Process::spawn("chromium", command);

    let head = wait_for("Chromium's request", PATIENCE, || site.origin.heads().into_iter().next());
    let ja4 = header(&head, "cf-ja4").unwrap();
    assert!(relay.ja4s().iter().any(|sent| sent == ja4), "{ja4} is not in {:?}", relay.ja4s());
    assert!(header(&head, "cf-bot-score").unwrap().parse::<u8>().unwrap() >= 30, "{head}");
    assert_eq!((header(&head, "cf-verified-bot"), header(&head, "x-bot")), (Some("false"), None));
    let line = site.logged("\"GET /page HTTP/2.0\" 200 ");
    assert!(line.starts_with("127.0.0.1 - - [") && line.ends_with(&format!("\"{agent}\" \"{ja4}\"")), "{line}");
}

#[test]
fn the_origin_gets_the_verdict_and_never_a_clients_copy() {
    let site = Site::start(RULES, &[]);
    let arguments = [&FORGED[..], &["-H", "x-secret: forged", "-H", "x-bot: forged", "--interface", "127.0.0.9"]];
    for url in [format!("https://127.0.0.1:{}/", site.https), format!("http://127.0.0.1:{}/", site.http)] {
        let text = curl(&url, &arguments.concat()).text;
        assert!(!text.contains("forged"), "{text}");
        let told = ["cf-bot-score", "cf-verified-bot", "cf-waf-score-class", "x-bot", "x-forwarded-for"];
        assert_eq!(told.map(|name| header(&text, name)), ["1", "false", "clean", "1", "127.0.0.9"].map(Some), "{text}");
        assert_eq!(header(&text, "cf-ja4").is_some(), url.starts_with("https"));
    }
}

#[test]
fn blocks_and_rate_limits_never_reach_the_origin() {
    let site = Site::start(RULES, &[]);
    let attack = "id=1%27%20UNION%20SELECT%20password%20FROM%20users--";
    let on_disk = format!("{}{attack}", "a=1&".repeat(20_000));
    for (target, arguments) in [
        ("//%61dmin", &[][..]),
        (&format!("/?{attack}"), &[]),
        ("/", &["--data", attack]),
        ("/", &["--http1.1", "--data", &on_disk]),
    ] {
        assert_eq!(site.get(target, arguments).status, 403, "{target}: {}", site.nginx.log());
    }
    site.wait_for_error_log("whorl: block by rule \"admin\", score 1, ja4 t13");
    let moved = site.get("/moved", &[]);
    assert!(moved.status == 302 && header(&moved.text, "location").unwrap().ends_with("/new/moved"), "{}", moved.text);
    let decoy = site.get("/prices", &[]);
    assert!(decoy.status == 200 && decoy.text.ends_with("None."), "{}", decoy.text);
    assert_eq!(site.origin.heads().len(), 0);

    for status in [200, 401, 200, 401] {
        assert_eq!(site.get("/login", &["-H", &format!("x-status: {status}"), "--data", "name=ann"]).status, status);
    }
    let limited = site.get("/login", &[]);
    assert_eq!((limited.status, site.origin.heads().len()), (429, 4));
    assert!((1..=600).contains(&header(&limited.text, "retry-after").unwrap().parse().unwrap()));
    assert_eq!(site.get("/login", &["--interface", "127.0.0.9"]).status, 200);
}

#[test]
fn a_challenge_is_skipped_with_later_rules_in_force_or_else_blocks() {
    let skipping = Site::start(RULES, &[]);
    assert_eq!(["/?buy", "/admin?buy"].map(|target| skipping.get(target, &[]).status), [200, 403]);
    let blocking = Site::start(RULES, &[("challenge = \"skip\"", "challenge = \"block\"")]);
    assert_eq!(["/?buy", "/"].map(|target| blocking.get(target, &[]).status), [403, 200]);
}

#[test]
fn a_dry_run_logs_what_it_would_have_done() {
    let site = Site::start(RULES, &[("scorer = {", "scorer = { dry_run = true,")]);
    assert_eq!(site.get("/admin", &[]).status, 200);
    site.wait_for_error_log("whorl: would block by rule \"admin\"");
}

#[test]
fn a_worker_that_a_reload_started_follows_new_snapshots() {
    let site = Site::start(RULES, &[]);
    let ja4 = header(&site.get("/", &[]).text, "cf-ja4").unwrap().parse().unwrap();
    let master = site.nginx.pid();
    let workers = || fs::read_to_string(format!("/proc/{master}/task/{master}/children")).unwrap();
    let old = workers();
    assert!(Command::new("sh").args(["-c", &format!("kill -HUP {master}")]).status().unwrap().success());
    wait_for("the old worker to end", PATIENCE, || (!workers().contains(&old)).then_some(()));
    assert_eq!(site.get("/", &[]).status, 200);

    let stamp = Stamp { generation: Timestamp::now().as_millis(), ..Stamp::default() };
    let snapshot =
        Snapshot::build(stamp, &[(ja4, Totals { reqs: 5000, distinct: [1; 3], ratios: [0; 6], partial: false })]);
    Folder::new(site.folder.path().join("snapshots")).save(&snapshot.unwrap()).unwrap();
    wait_for("a block", PATIENCE, || (site.get("/", &[]).status == 403).then_some(()));
}

#[test]
fn requests_pass_until_bad_rules_are_mended_and_good_ones_then_stay() {
    let site = Site::start("not rules", &[]);
    let rules = site.folder.path().join("rules.toml");
    assert_eq!(site.get("/admin", &[]).status, 200);
    site.wait_for_error_log("whorl: not scoring: ");
    fs::write(&rules, RULES).unwrap();
    wait_for("a block", PATIENCE, || (site.get("/admin", &[]).status == 403).then_some(()));
    fs::write(&rules, "not rules").unwrap();
    site.wait_for_error_log("whorl: keeping the last good file: ");
    assert_eq!(site.get("/admin", &[]).status, 403);
}

#[test]
fn requests_pass_without_the_library_or_the_fingerprinter() {
    let nobody = format!("http://127.0.0.1:{}/", free_port());
    for (change, complaint) in
        [(("libwhorl.so", "libwhorl.so.missing"), "not scoring: "), (("http://127.0.0.1:8444/", &*nobody), "no JA4: ")]
    {
        let site = Site::start(RULES, &[change]);
        let reply = site.get("/", &FORGED);
        assert_eq!((reply.status, header(&reply.text, "cf-ja4")), (200, None));
        assert!(!reply.text.contains("forged"), "{}", reply.text);
        site.wait_for_error_log(complaint);
    }
}
