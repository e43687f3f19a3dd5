use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

use whorl_testbed::{Process, wait_for};

const TIMEOUT: Duration = Duration::from_secs(30);

fn sleeper() -> Process {
    let mut command = Command::new("sleep");
    command.arg("600");
    Process::spawn("sleep", command)
}

/// The letter that `ps` shows, or `None` if the process has ended.
fn state(pid: u32) -> Option<char> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.chars().next().filter(|&state| state != 'Z')
}

#[test]
fn a_process_outlives_its_thread_and_obeys_signals() {
    let mut process = thread::spawn(sleeper).join().unwrap();
    let pid = process.pid();
    process.freeze();
    wait_for("the freeze", TIMEOUT, || (state(pid) == Some('T')).then_some(()));
    process.thaw();
    wait_for("the thaw", TIMEOUT, || (state(pid) == Some('S')).then_some(()));
    assert_eq!(process.exit_status(), None);
    assert_eq!(process.terminate().signal(), Some(15));
}

#[test]
fn a_process_ends_when_its_test_is_killed() {
    // The test runs a second copy of itself to have something to kill.
    const IS_COPY: &str = "TESTBED_IS_COPY";
    if env::var_os(IS_COPY).is_some() {
        let process = sleeper();
        println!("<pid>{}</pid>", process.pid());
        thread::sleep(TIMEOUT);
        return;
    }

    let mut command = Command::new(env::current_exe().unwrap());
    command.env(IS_COPY, "1").args(["--exact", "a_process_ends_when_its_test_is_killed", "--nocapture"]);
    let mut copy = Process::spawn("copy of the test", command);
    let pid = wait_for("the sleeper's id", TIMEOUT, || {
        copy.log().split_once("<pid>")?.1.split_once("</pid>")?.0.parse().ok()
    });
    assert!(state(pid).is_some());
    copy.kill();
    wait_for("the sleeper to end", TIMEOUT, || state(pid).is_none().then_some(()));
}
