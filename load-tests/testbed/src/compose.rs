use std::env;
use std::process::Command;

use serde_json::Value;

use crate::tools;

/// The project's `docker-compose.yml` as Compose resolves it with these profiles on. Needs no engine.
///
/// Variables take their defaults, whatever the environment or a `.env` file says.
pub fn compose_config(profiles: &[&str]) -> Value {
    let mut command = Command::new(tools::installed("compose").join("bin/docker-compose"));
    command.current_dir(tools::checkout()).args(["--file", "docker-compose.yml", "--env-file", "/dev/null"]);
    for profile in profiles {
        command.args(["--profile", profile]);
    }
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("WHORL_") || name.starts_with("COMPOSE_")) {
            command.env_remove(name);
        }
    }
    let output = command.args(["config", "--format", "json"]).output().expect("cannot start docker-compose");
    assert!(output.status.success(), "docker-compose config failed:\n{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).expect("docker-compose config did not print JSON")
}
