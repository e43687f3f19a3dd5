//! Cleans up when `Drop` cannot: after a signal, an abort, or an exit with servers in a static.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// A shell that runs a script once this process is gone. Dropping it calls that off.
///
/// It waits for the end of a pipe. `PR_SET_PDEATHSIG` would fire when the spawning *thread* ends.
pub(crate) struct Watchdog {
    shell: Child,
}

impl Watchdog {
    /// The script gets `argument` as `$1`.
    pub(crate) fn arm(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r line; {script}"), "whorl-watchdog"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, it outlives a Ctrl-C.
            .process_group(0)
            .spawn()
            .expect("cannot start sh");
        Self { shell }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}

/// A temporary folder that is removed however this process ends.
pub(crate) struct Scratch {
    dir: TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let dir = TempDir::with_prefix("whorl-testbed-").expect("cannot make a temporary folder");
        // The pause lets other watchdogs end whatever still writes here.
        let watchdog = Watchdog::arm(r#"sleep 1; rm -rf -- "$1""#, dir.path());
        Self { dir, _watchdog: watchdog }
    }

    pub(crate) fn path(&self) -> &Path {
        self.dir.path()
    }

    pub(crate) fn write(&self, name: &str, contents: &str) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(self.path())).expect("cannot make a folder");
        std::fs::write(&path, contents).unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
    }
}
