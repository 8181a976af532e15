//! A real Apache Kafka broker on loopback, for the tests and the benchmarks.

mod admin;
pub mod jvm;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

pub use jvm::java;
use jvm::{Server, provide, run};
use rdkafka::ClientConfig;
use rdkafka::producer::{BaseProducer, Producer};

/// Long enough for a loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(120);
/// The user of the secured listener.
pub const USER: &str = "ada";
/// That user's password.
pub const PASSWORD: &str = "analytical-engine-1843";

/// A stored checkpoint has this id, and is refused by any other cluster.
const CLUSTER: &str = "WasmillTestsCluster00A";

/// One node that keeps its internal topics small, makes no other topic unasked, and is quick to
/// apply retention.
const SETTINGS: &str = "
process.roles=broker,controller
node.id=1
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL
log.dirs=data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
log.cleaner.enable=false
log.initial.task.delay.ms=0
log.retention.check.interval.ms=500
log.index.size.max.bytes=262144
num.network.threads=2
num.io.threads=2
background.threads=2
";

const SECURED: &str = "
ssl.keystore.location=broker.p12
ssl.keystore.type=PKCS12
ssl.keystore.password=changeit
sasl.enabled.mechanisms=SCRAM-SHA-256
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
";

/// It ends, and its files go, when it is dropped or this process ends in any way.
pub struct Broker {
    /// `HOST:PORT` of the plain listener.
    pub address: String,
    /// `HOST:PORT` of the listener for SCRAM over TLS.
    pub secured_address: String,
    dir: PathBuf,
    server: Server,
}

impl Broker {
    /// Fetches, formats and starts a broker. `secured` adds the second listener, and `settings` are
    /// further lines of its configuration. An error says what the machine lacks.
    pub fn start(secured: bool, settings: &str) -> Result<Broker, String> {
        static FETCHED: OnceLock<Result<(), String>> = OnceLock::new();
        FETCHED.get_or_init(|| provide("scripts/fetch-kafka")).clone()?;
        let dir = tempfile::Builder::new().prefix("kafka").tempdir().unwrap();
        let [address, secured_address, controller] = free_addresses();
        let mut listeners = format!("PLAINTEXT://{address}");
        if secured {
            listeners += &format!(",SASL_SSL://{secured_address}");
            let store = "-keystore broker.p12 -storepass changeit -alias broker";
            let key = "-keyalg EC -dname CN=broker -ext SAN=ip:127.0.0.1";
            for args in [format!("-genkeypair {key}"), "-exportcert -rfc -file ca.pem".into()] {
                let mut keytool = java("sun.security.tools.keytool.Main");
                run(keytool.args(format!("{args} {store}").split(' ')).current_dir(&dir));
            }
        }
        let config = format!(
            "{SETTINGS}{}{settings}\nlisteners={listeners},CONTROLLER://{controller}\n\
             advertised.listeners={listeners}\ncontroller.quorum.voters=1@{controller}\n",
            if secured { SECURED } else { "" }
        );
        fs::write(dir.path().join("server.properties"), config).unwrap();
        let user = format!("SCRAM-SHA-256=[name={USER},password={PASSWORD}]");
        let format = ["format", "-c", "server.properties", "-t", CLUSTER, "--add-scram", &user];
        run(java("kafka.tools.StorageTool").args(format).current_dir(&dir));

        let dir = dir.keep();
        let broker = Broker { address, secured_address, server: serve(&dir), dir };
        broker.await_ready();
        Ok(broker)
    }

    /// The certificate of the secured listener.
    pub fn certificate(&self) -> PathBuf {
        self.dir.join("ca.pem")
    }

    /// The file that holds a partition's first records.
    pub fn first_segment(&self, topic: &str, partition: i32) -> PathBuf {
        self.dir.join(format!("data/{topic}-{partition}/{:020}.log", 0))
    }

    /// Kills it with SIGKILL, and starts it again with its files and ports.
    pub fn crash_and_restart(&mut self) {
        self.server.kill_and_keep_files();
        self.server = serve(&self.dir);
        self.await_ready();
    }

    /// A client's configuration, with further `properties`.
    pub fn client(&self, properties: &[(&str, &str)]) -> ClientConfig {
        let all = [("bootstrap.servers", &*self.address)].into_iter().chain(properties.to_vec());
        all.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    fn await_ready(&self) {
        let client: BaseProducer =
            self.client(&[("reconnect.backoff.max.ms", "200")]).create().unwrap();
        let start = Instant::now();
        while client.client().fetch_metadata(None, Duration::from_secs(1)).is_err() {
            let log = fs::read_to_string(self.dir.join("jvm.log")).unwrap_or_default();
            let is_hopeless = start.elapsed() > 2 * PATIENCE || log.contains("Exiting Kafka");
            assert!(!is_hopeless, "the broker did not start:\n{log}");
        }
    }
}

fn serve(dir: &Path) -> Server {
    Server::start(dir, java("kafka.Kafka").arg("server.properties"))
}

/// Below the ports that the system hands out, so that none is taken while the broker is down.
pub(crate) fn free_addresses<const N: usize>() -> [String; N] {
    let bind = || TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..30_000)));
    let held = [(); N].map(|()| std::iter::repeat_with(bind).take(1000).flatten().next().unwrap());
    held.map(|listener| listener.local_addr().unwrap().to_string())
}
