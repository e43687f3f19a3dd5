//! Real clients, each told to connect to a port on loopback.

use std::process::Command;

use whorl_testbed::Process;

use crate::harness::Scratch;

const GO: &str = r#"package main

import ("crypto/tls"; "net/http"; "os")

func main() {
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}
	(&http.Client{Transport: transport}).Get(os.Args[1])
}
"#;

/// With these it asks nothing of any other host.
const CHROMIUM: &str = "chromium --headless --disable-gpu --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server $([ \"$(id -u)\" = 0 ] && echo --no-sandbox) \
    '--host-resolver-rules=MAP site.test 127.0.0.1, MAP * ~NOTFOUND' --ignore-certificate-errors \
    --user-data-dir=\"$DIR/profile\" --dump-dom";

/// A client that is on its way to `port`, and ends when this is dropped.
pub(crate) struct Client {
    _process: Process,
    _scratch: Scratch,
}

impl Client {
    pub(crate) fn start(name: &str, port: u16) -> Self {
        let (scratch, url) = (Scratch::new(), format!("https://127.0.0.1:{port}/"));
        let script = match name {
            "curl" => format!("curl -q --noproxy '*' --insecure --http2 {url}"),
            "curl-h2c" => format!("curl -q --noproxy '*' --http2-prior-knowledge http://127.0.0.1:{port}/"),
            "python" => format!(
                "python3 -c 'import http.client as h; h.HTTPSConnection(\"127.0.0.1\", {port}).request(\"GET\", \"/\")'"
            ),
            "go" => format!("env CGO_ENABLED=0 go run {} {url}", scratch.write("main.go", GO)),
            "node" => format!("node -e 'fetch(\"{url}\")'"),
            "node-h2c" => {
                format!("node -e 'require(\"http2\").connect(\"http://127.0.0.1:{port}\").request({{ b: 1, a: 2 }})'")
            }
            "chromium" => format!("{CHROMIUM} --disable-quic https://site.test:{port}/"),
            "chromium-quic" => {
                format!("{CHROMIUM} --origin-to-force-quic-on=site.test:{port} https://site.test:{port}/")
            }
            "openssl-dtls" => format!(
                "openssl s_client -dtls1_2 -mtu 256 -ign_eof -servername site.test -alpn webrtc -connect 127.0.0.1:{port}"
            ),
            _ => panic!("no client {name}"),
        };
        let mut command = Command::new("sh");
        command.args(["-c", &format!("exec {script}")]).env("DIR", scratch.path(""));
        Self { _process: Process::spawn(name, command), _scratch: scratch }
    }
}
