use std::process::Command;

use crate::watchdog::Scratch;
use crate::{Process, free_port, tools};

const CLUSTER_ID: &str = "d2hvcmwtdGVzdGJlZC0wMQ";
const PROPERTIES_FILE: &str = "server.properties";
const KEYSTORE_FILE: &str = "broker.p12";
const CERTIFICATE_FILE: &str = "broker.pem";
const USER: &str = "whorl";
const PASSWORD: &str = "testbed-password";

/// Trades the JVM's peak speed for a quick start.
const JVM_FLAGS: [&str; 4] = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"];

/// One Kafka node, broker and controller. It does not create topics on first use.
pub struct Kafka {
    // Declared first, so that it ends before its folder is removed.
    process: Process,
    dir: Scratch,
    ports: Ports,
    security: Security,
}

impl Kafka {
    /// Starts a broker that clients reach in plain text, and waits until it serves.
    pub fn start() -> Self {
        Self::start_with(Security::Plaintext)
    }

    /// Starts a broker that wants TLS and SASL PLAIN of its clients; see [`Self::client_settings`].
    pub fn start_secured() -> Self {
        Self::start_with(Security::SaslSsl)
    }

    /// `127.0.0.1:PORT`, for `bootstrap.servers`.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.ports.client)
    }

    /// The librdkafka properties that a client needs besides the address; none for a plain broker.
    pub fn client_settings(&self) -> Vec<(String, String)> {
        if self.security == Security::Plaintext {
            return Vec::new();
        }
        let certificate = self.dir.path().join(CERTIFICATE_FILE).display().to_string();
        let settings = [
            ("security.protocol", "SASL_SSL"),
            ("sasl.mechanism", "PLAIN"),
            ("sasl.username", USER),
            ("sasl.password", PASSWORD),
            ("ssl.ca.location", &certificate),
        ];
        settings.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub fn create_topic(&self, topic: &str, partitions: u32) {
        let mut command = java(&self.dir, "org.apache.kafka.tools.TopicCommand");
        command.args(["--bootstrap-server", &format!("127.0.0.1:{}", self.ports.internal)]);
        command.args(["--create", "--topic", topic, "--partitions", &partitions.to_string()]);
        Process::run("kafka-topics", command);
    }

    /// Kills the broker, as a crash would.
    pub fn stop(&mut self) {
        self.process.kill();
    }

    /// To freeze and thaw it.
    pub fn process(&self) -> &Process {
        &self.process
    }

    /// Kills the broker if it runs, and starts it on the same address with the same data.
    pub fn restart(&mut self) {
        self.stop();
        self.process = launch(&self.dir);
    }

    /// Changes a property from the next start on.
    pub fn set(&self, name: &str, value: &str) {
        self.dir.write(PROPERTIES_FILE, &format!("{}\n{name}={value}", properties(self.ports, self.security)));
    }

    fn start_with(security: Security) -> Self {
        let dir = Scratch::new();
        let ports = Ports { client: free_port(), internal: free_port(), controller: free_port() };
        dir.write(PROPERTIES_FILE, &properties(ports, security));

        let mut format = java(&dir, "kafka.tools.StorageTool");
        format.args(["format", "--standalone", "--cluster-id", CLUSTER_ID, "--config", PROPERTIES_FILE]);
        Process::run("kafka-storage", format);
        if security == Security::SaslSsl {
            make_certificate(&dir);
        }
        Self { process: launch(&dir), dir, ports, security }
    }
}

#[derive(Clone, Copy)]
struct Ports {
    client: u16,
    /// Always plain text: for the broker itself and for Kafka's tools.
    internal: u16,
    controller: u16,
}

#[derive(Clone, Copy, PartialEq)]
enum Security {
    Plaintext,
    SaslSsl,
}

fn properties(Ports { client, internal, controller }: Ports, security: Security) -> String {
    let protocol = match security {
        Security::Plaintext => "PLAINTEXT",
        Security::SaslSsl => "SASL_SSL",
    };
    let listeners =
        format!("CLIENT://127.0.0.1:{client},INTERNAL://127.0.0.1:{internal},CONTROLLER://127.0.0.1:{controller}");
    let mut lines = vec![
        include_str!("kafka.properties").to_owned(),
        format!("listeners={listeners}"),
        format!("advertised.listeners={listeners}"),
        format!("listener.security.protocol.map=CLIENT:{protocol},INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT"),
        format!("controller.quorum.bootstrap.servers=127.0.0.1:{controller}"),
    ];
    if security == Security::SaslSsl {
        let login = "org.apache.kafka.common.security.plain.PlainLoginModule";
        lines.extend([
            "sasl.enabled.mechanisms=PLAIN".to_owned(),
            format!("listener.name.client.plain.sasl.jaas.config={login} required user_{USER}=\"{PASSWORD}\";"),
            "ssl.keystore.type=PKCS12".to_owned(),
            format!("ssl.keystore.location={KEYSTORE_FILE}"),
            format!("ssl.keystore.password={PASSWORD}"),
        ]);
    }
    lines.join("\n")
}

/// Makes the broker's key and a self-signed certificate, which clients take as their authority.
fn make_certificate(dir: &Scratch) {
    let keytool = |arguments: &[&str]| {
        let mut command = Command::new("keytool");
        command.current_dir(dir.path()).args(arguments);
        command.args(["-alias", "broker", "-keystore", KEYSTORE_FILE, "-storepass", PASSWORD]);
        Process::run("keytool", command);
    };
    keytool(&["-genkeypair", "-keyalg", "EC", "-dname", "CN=127.0.0.1", "-ext", "SAN=ip:127.0.0.1,dns:localhost"]);
    keytool(&["-exportcert", "-rfc", "-file", CERTIFICATE_FILE]);
}

fn launch(dir: &Scratch) -> Process {
    let mut command = java(dir, "kafka.Kafka");
    command.arg(PROPERTIES_FILE);
    let mut process = Process::spawn("kafka", command);
    process.wait_until_ready(|process| process.log().contains("Kafka Server started"));
    process
}

fn java(dir: &Scratch, main_class: &str) -> Command {
    let mut command = Command::new("java");
    command.current_dir(dir.path()).args(JVM_FLAGS);
    command.args(["-Dorg.slf4j.simpleLogger.showDateTime=true", "-Dorg.slf4j.simpleLogger.showShortLogName=true"]);
    command.arg("-cp").arg(tools::installed("kafka").join("libs/*")).arg(main_class);
    command
}
