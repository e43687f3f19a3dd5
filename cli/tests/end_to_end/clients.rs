//! Real clients, each told to connect to a port on loopback.

use std::process::Command;

use whorl_testbed::{CHROMIUM, Process};

use crate::harness::Scratch;

const GO: &str = r#"package main

import ("crypto/tls"; "net/http"; "os")

func main() {
	request, _ := http.NewRequest("GET", os.Args[1], nil)
	if agent := os.Getenv("AGENT"); agent != "" { request.Header.Set("User-Agent", agent) }
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	(&http.Client{Transport: transport}).Do(request)
}
"#;
const PYTHON: &str = r#"import os, ssl, sys, urllib.request as r
request = r.Request(sys.argv[1], headers={"User-Agent": os.environ["AGENT"]} if os.environ["AGENT"] else {})
r.build_opener(r.ProxyHandler({}), r.HTTPSHandler(context=ssl._create_unverified_context())).open(request)"#;
const NODE: &str = r#"process.env.NODE_TLS_REJECT_UNAUTHORIZED = 0;
fetch(process.argv[1], { headers: process.env.AGENT ? { "user-agent": process.env.AGENT } : {} })"#;

/// Whatever is not for localhost goes to a proxy at `PORT`, which speaks only TLS and so leads nowhere.
const FIREFOX_SETTINGS: &str = r#"user_pref("network.proxy.type", 1);
user_pref("network.proxy.socks", "127.0.0.1");
user_pref("network.proxy.socks_port", PORT);
user_pref("network.proxy.socks5_remote_dns", true);
user_pref("network.proxy.failover_direct", false);
user_pref("network.proxy.allow_bypass", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.http.http3.disable_when_third_party_roots_found", false);
user_pref("browser.pagethumbnails.capturing_disabled", true);
user_pref("network.trr.mode", 5);
user_pref("termsofuse.bypassNotification", true);"#;

/// A client that is on its way to `port`, and ends when this is dropped.
pub(crate) struct Client {
    _process: Process,
    _scratch: Scratch,
}

impl Client {
    pub(crate) fn start(name: &str, port: u16) -> Self {
        Self::start_as(name, port, "", "")
    }

    /// With another `agent` than its own, unless that is empty. Firefox trusts the certificate in the file `authority`.
    pub(crate) fn start_as(name: &str, port: u16, agent: &str, authority: &str) -> Self {
        let scratch = Scratch::new();
        let url = format!("https://127.0.0.1:{port}/");
        let script = match name {
            "curl" => format!("curl -q --noproxy '*' --insecure --http2 ${{AGENT:+-A \"$AGENT\"}} {url}"),
            "curl-h2c" => format!("curl -q --noproxy '*' --http2-prior-knowledge http://127.0.0.1:{port}/"),
            "python" => format!("python3 -c '{PYTHON}' {url}"),
            "go" => format!("env CGO_ENABLED=0 go run {} {url}", scratch.write("main.go", GO)),
            "node" => format!("node -e '{NODE}' {url}"),
            "firefox" => {
                scratch.write("user.js", FIREFOX_SETTINGS.replace("PORT", &port.to_string()));
                let trust = format!(
                    "certutil -d \"$DIR\" -N --empty-password && certutil -d \"$DIR\" -A -n test -t C,, -i {authority}"
                );
                format!(
                    "sh -c '{trust} && HOME=$DIR exec firefox-esr --headless --no-remote --profile \"$DIR\" https://localhost:{port}/'"
                )
            }
            "node-h2c" => {
                format!("node -e 'require(\"http2\").connect(\"http://127.0.0.1:{port}\").request({{ b: 1, a: 2 }})'")
            }
            "chromium" => format!("{CHROMIUM} --disable-quic https://site.test:{port}/"),
            "chromium-quic" => {
                format!("{CHROMIUM} --origin-to-force-quic-on=site.test:{port} https://site.test:{port}/")
            }
            // QUIC is forced on another port, only so that this host may have a certificate of an unknown authority.
            "chromium-alt-svc" => format!(
                "{} --origin-to-force-quic-on=site.test:1 --ignore-certificate-errors-spki-list=$(openssl pkey \
                 -in {authority} -pubout -outform der | openssl dgst -sha256 -binary | base64) https://site.test:{port}/",
                // A challenge turns away a browser that can be driven.
                CHROMIUM.replace("--remote-debugging-port=0", "")
            ),
            "openssl-dtls" => format!(
                "openssl s_client -dtls1_2 -mtu 256 -ign_eof -servername site.test -alpn webrtc -connect 127.0.0.1:{port}"
            ),
            _ => panic!("no client {name}"),
        };
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec {script}")]).env("DIR", scratch.path("")).env("AGENT", agent);
        Self { _process: Process::spawn(name, command), _scratch: scratch }
    }
}
