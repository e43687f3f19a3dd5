//! Starts an installed browser, with an empty profile and no way to reach anything but the listener.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, anyhow};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::listener::Listener;

const CHROMIUMS: [&str; 5] = ["chromium", "chromium-browser", "google-chrome", "microsoft-edge", "brave-browser"];
const FIREFOXES: [&str; 3] = ["firefox", "firefox-esr", "librewolf"];
const POLL_INTERVAL: Duration = Duration::from_millis(100);

const CHROMIUM_FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND",
    "--ignore-certificate-errors",
];

/// Whatever is not for localhost goes to the listener as if it were a SOCKS proxy, which leads nowhere.
const FIREFOX_SETTINGS: [(&str, &str); 9] = [
    ("network.proxy.type", "1"),
    ("network.proxy.socks", "\"127.0.0.1\""),
    ("network.proxy.socks5_remote_dns", "true"),
    ("network.proxy.failover_direct", "false"),
    ("network.proxy.allow_bypass", "false"),
    ("network.connectivity-service.enabled", "false"),
    ("network.captive-portal-service.enabled", "false"),
    ("network.trr.mode", "5"),
    ("termsofuse.bypassNotification", "true"),
];

pub(super) fn installed_browsers() -> Vec<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let find = |name: &&str| env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    CHROMIUMS.iter().chain(&FIREFOXES).filter_map(find).collect()
}

/// It ends when this is dropped.
pub(super) struct Browser {
    process: Child,
    profile: TempDir,
}

impl Browser {
    pub(super) fn start(program: &Path, listener: &Listener) -> Result<Self> {
        let profile = tempfile::tempdir()?;
        let name = program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut command = Command::new(program);
        if FIREFOXES.iter().any(|firefox| name.contains(firefox)) {
            write_firefox_profile(profile.path(), listener)?;
            command.args(["--headless", "--no-remote", "--profile"]).arg(profile.path());
        } else {
            command.args(CHROMIUM_FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
            // Chromium will not start as root with its sandbox.
            let is_root = fs::metadata(profile.path())?.uid() == 0;
            command.args(is_root.then_some("--no-sandbox"));
        }
        command.arg(listener.url()).env("HOME", profile.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs::File::create(profile.path().join("errors"))?);
        Ok(Self { process: command.spawn().context("it cannot be started")?, profile })
    }

    /// Returns only if the browser fails. A launcher may end well, and leave the browser running.
    pub(super) async fn failure(&mut self) -> anyhow::Error {
        loop {
            if let Some(status) = self.process.try_wait().ok().flatten().filter(|status| !status.success()) {
                let errors = fs::read_to_string(self.profile.path().join("errors")).unwrap_or_default();
                let last_words = errors.trim_end().lines().last().map(|line| format!(": {line}")).unwrap_or_default();
                return anyhow!("it ended before it opened the page ({status}){last_words}");
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Both fail only if it has ended already.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn write_firefox_profile(profile: &Path, listener: &Listener) -> Result<()> {
    const SHA_256: &str = "OID.2.16.840.1.101.3.4.2.1";

    let port = listener.address.port().to_string();
    let settings = FIREFOX_SETTINGS.into_iter().chain([("network.proxy.socks_port", &*port)]);
    let settings: String = settings.map(|(name, value)| format!("user_pref(\"{name}\", {value});\n")).collect();
    fs::write(profile.join("user.js"), settings)?;
    // This is where Firefox keeps the certificates that its user has accepted.
    let digest: Vec<_> = Sha256::digest(&listener.certificate).iter().map(|byte| format!("{byte:02X}")).collect();
    Ok(fs::write(profile.join("cert_override.txt"), format!("localhost:{port}:\t{SHA_256}\t{}\t\n", digest.join(":")))?)
}
