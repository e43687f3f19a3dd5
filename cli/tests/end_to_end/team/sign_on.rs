//! Sign-on, behind an nginx that asks for a password.

use std::net::TcpStream;
use std::process::Command;

use serde_json::{Value, json};
use whorl_testbed::{Process, free_port, wait_for};

use super::{ask, new_token, start};
use crate::control::ADMIN;
use crate::edge::program;
use crate::harness::{PATIENCE, Scratch, whorl};

const PROXY: &str = "127.0.0.9";
const SWITCH: [&str; 4] = ["-X", "PATCH", "-d", r#"{"observe_only": true, "who": "someone else"}"#];

fn start_nginx(scratch: &Scratch, hub: &str) -> (Process, String) {
    let address = format!("127.0.0.1:{}", free_port());
    let users =
        scratch.write("users", ["ann", "vic", "nobody"].map(|name| format!("{name}:{{PLAIN}}secret\n")).concat());
    let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let folders = folders.map(|name| format!("{name}_temp_path {};", scratch.path(name))).concat();
    let config = format!(
        "pid {}; events {{}}
         http {{
             access_log off; {folders}
             map $remote_user $groups {{ ann 'staff, ops'; vic staff; nobody devops; }}
             server {{
                 listen {address};
                 auth_basic hub; auth_basic_user_file {users};
                 location / {{
                     proxy_pass {hub}; proxy_bind {PROXY};
                     proxy_set_header Host $http_host;
                     proxy_set_header Remote-User $remote_user;
                     proxy_set_header Remote-Groups $groups;
                 }}
             }}
         }}",
        scratch.path("pid")
    );
    let mut command = Command::new("/usr/sbin/nginx");
    command.args(["-e", "stderr", "-g", "daemon off; master_process off;", "-c", &scratch.write("nginx.conf", config)]);
    let nginx = Process::spawn("nginx", command);
    wait_for("nginx", PATIENCE, || TcpStream::connect(&address).ok());
    (nginx, format!("http://{address}"))
}

fn curl(url: &str, options: &[&[&str]]) -> (u16, Value) {
    let fixed = ["-qs", "--noproxy", "*", "-m", "100", "-w", "%{stderr}%{http_code}", url];
    let ran = program("curl", &[&fixed[..], &options.concat()].concat());
    (ran.stderr.parse().unwrap(), serde_json::from_str(&ran.stdout).unwrap_or_default())
}

#[test]
fn the_proxy_alone_names_people_and_no_other_site_acts_for_them() {
    let scratch = Scratch::new();
    let flags = format!(
        "--auth-header Remote-User --auth-proxy {PROXY} --auth-groups-header Remote-Groups \
         --auth-role group:ops=editor,group:staff=viewer,root=admin --public-url http://hub.example"
    );
    let hub = start(&scratch, &flags.split(' ').collect::<Vec<_>>());
    let (_nginx, proxy) = start_nginx(&scratch, &hub.url);
    let [whoami, rules] = ["whoami", "rules"].map(|route| format!("{proxy}/v1/{route}"));
    let ann = ["-u", "ann:secret", "-H", "Host: hub.example"];
    let as_root = ["-H", "Remote-User: root"];

    let (_, standing) = curl(&whoami, &[&ann, &as_root]);
    assert!(standing["name"] == "ann" && standing["role"] == "editor", "{standing}");
    let (status, refusal) = curl(&whoami, &[&["-u", "nobody:secret"]]);
    assert!(status == 403 && refusal["error"].as_str().unwrap().contains("no --auth-role"), "{refusal}");
    assert_eq!(curl(&rules, &[&["-u", "vic:secret"]]).0, 200);
    assert_eq!(curl(&rules, &[&["-u", "vic:secret", "-H", "Sec-Fetch-Site: same-origin"], &SWITCH]).0, 403);
    for header in ["Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example", "X: y"] {
        assert_eq!(curl(&rules, &[&ann, &SWITCH, &["-H", header]]).0, 403, "{header}");
    }
    assert_eq!(ask(&hub, ADMIN.1, "GET /v1/rules", &Value::Null).json()["version"], 0);
    for header in ["Sec-Fetch-Site: same-origin", "Origin: http://hub.example", "Content-Type: application/json"] {
        let (_, made) = curl(&rules, &[&ann, &SWITCH, &["-H", header]]);
        assert!(made["who"] == "ann" && made["verified_by"] == "sign-on", "{header}: {made}");
    }
    let typed = ask(&hub, ADMIN.1, "PATCH /v1/rules", &json!({"observe_only": false, "who": "ann"}));
    assert_eq!(typed.json()["who"], "ann (unverified)");

    let direct = format!("{}/v1/whoami", hub.url);
    let from_proxy = ["--interface", PROXY];
    let edge = format!("Authorization: Bearer {}", new_token(&hub, "north", "edge"));
    for (more, status) in [
        (&[&as_root[..], &["-H", &format!("X-Forwarded-For: {PROXY}")]][..], 401),
        (&[&from_proxy], 401),
        (&[&from_proxy, &as_root], 200),
        (&[&from_proxy, &as_root, &["-H", "Remote-User: ann"]], 403),
        (&[&from_proxy, &as_root, &["-H", "Host: rebound.example"]], 403),
        (&[&["-H", &edge]], 200),
    ] {
        assert_eq!(curl(&direct, more).0, status, "{more:?}");
    }
}

#[test]
fn flags_that_would_let_in_all_or_nobody_are_refused() {
    let scratch = Scratch::new();
    let up = ["up", "--data", &scratch.path("data"), "--listen", "127.0.0.1:0", "--auth-header", "Remote-User"];
    for (more, cause) in [
        ("--auth-role *=viewer", "--auth-proxy"),
        ("--auth-role *=viewer --auth-proxy 0.0.0.0/0", "anyone could"),
        ("--auth-role ann=owner --auth-proxy ::1", "is no role"),
        ("--auth-role *@shop.example=viewer --auth-proxy ::1", "only by itself"),
        ("--auth-role group:ops=admin --auth-proxy ::1", "--auth-groups-header"),
    ] {
        whorl(&[&up[..], &more.split(' ').collect::<Vec<_>>()].concat()).assert_fails_with(cause);
    }
}
