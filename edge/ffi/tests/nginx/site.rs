//! Debian's nginx, started from `deploy/nginx-lua` with other addresses and paths.

use std::net::TcpStream;
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use tempfile::TempDir;
use whorl_testbed::{Origin, Process, adapted, certificate, checkout, free_port, wait_for};

pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Site {
    pub(crate) https: u16,
    pub(crate) http: u16,
    pub(crate) origin: Origin,
    pub(crate) nginx: Process,
    pub(crate) folder: TempDir,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    /// The response's head, and then the request's as the origin got it.
    pub(crate) text: String,
}

impl Site {
    /// With a master and one worker, unless the `changes` to the recipe say otherwise.
    pub(crate) fn start(rules: &str, changes: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let origin = Origin::start();
        let path = |name: &str| folder.path().join(name).display().to_string();
        let [https, http, inner, fingerprinter] = [(); 4].map(|()| free_port());
        let at = |port: u16| format!("127.0.0.1:{port}");
        fs::write(path("site.pem"), certificate()).unwrap();
        fs::write(path("rules.toml"), rules).unwrap();
        fs::create_dir(path("snapshots")).unwrap();

        let recipe = checkout().join("deploy/nginx-lua").display().to_string();
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
        let folders = folders.map(|name| format!("{name}_temp_path {};", path(name))).concat();
        // The workers must be able to read the checkout.
        let user = if folder.path().metadata().unwrap().uid() == 0 { "user root;" } else { "" };
        let library = env::current_exe().unwrap().with_file_name("libwhorl.so");
        let mut all = vec![("worker_processes auto", "worker_processes 1".to_owned())];
        all.extend(changes.iter().map(|(old, new)| (*old, (*new).to_owned())));
        all.extend([
            ("user www-data;", user.into()),
            ("127.0.0.1:8443", at(inner)),
            ("127.0.0.1:8444", at(fingerprinter)),
            ("127.0.0.1:3000", at(origin.port)),
            ("listen 443", format!("listen {}", at(https))),
            ("listen 80", format!("listen {}", at(http))),
            ("/etc/nginx/whorl/", format!("{recipe}/whorl/")),
            ("/etc/nginx/?.lua", format!("{recipe}/?.lua")),
            ("/usr/local/lib/libwhorl.so", library.display().to_string()),
            ("/usr/local/include", concat!(env!("CARGO_MANIFEST_DIR"), "/include").into()),
            ("/var/lib/whorl/snapshots", path("snapshots")),
            ("/etc/whorl/rules.toml", path("rules.toml")),
            ("/etc/nginx/site.pem", path("site.pem")),
            ("/run/nginx.pid", path("pid")),
            ("/var/log/nginx/error.log", "stderr".into()),
            ("/var/log/nginx/access.log", path("access.log")),
            ("\nhttp {", format!("\nhttp {{ {folders}")),
        ]);
        fs::write(path("nginx.conf"), adapted("nginx-lua/nginx.conf", &all)).unwrap();

        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-g", "daemon off;", "-c", &path("nginx.conf")]);
        let mut nginx = Process::spawn("nginx", command);
        wait_for("nginx to listen", PATIENCE, || {
            assert_eq!(nginx.exit_status(), None);
            [https, http, inner, fingerprinter].iter().all(|port| TcpStream::connect(at(*port)).is_ok()).then_some(())
        });
        Self { https, http, origin, nginx, folder }
    }

    pub(crate) fn get(&self, target: &str, arguments: &[&str]) -> Reply {
        curl(&format!("https://127.0.0.1:{}{target}", self.https), arguments)
    }

    pub(crate) fn wait_for_error_log(&self, part: &str) {
        wait_for(part, PATIENCE, || self.nginx.log().contains(part).then_some(()));
    }

    /// The line of the access log that has `part`.
    pub(crate) fn logged(&self, part: &str) -> String {
        wait_for(part, PATIENCE, || {
            let log = fs::read_to_string(self.folder.path().join("access.log")).unwrap();
            log.split_inclusive('\n').find(|line| line.contains(part))?.strip_suffix('\n').map(Into::into)
        })
    }
}

impl Drop for Site {
    /// A master that is killed leaves its workers behind.
    fn drop(&mut self) {
        self.nginx.terminate();
        let log = self.nginx.log();
        let has_crashed = log.contains("exited on signal") || log.contains("failed to run");
        assert!(std::thread::panicking() || !has_crashed, "{log}");
    }
}

pub(crate) fn curl(url: &str, arguments: &[&str]) -> Reply {
    let flags = "-q --noproxy * --insecure --silent --show-error --include --path-as-is --max-time 60 -H Expect:";
    let output = Command::new("curl").args(flags.split(' ')).args(arguments).arg(url).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    Reply { status: text.split(' ').nth(1).unwrap().parse().unwrap(), text }
}
