//! A standalone Flink cluster on loopback: a JobManager and TaskManagers, each a process of its own.

use std::fs;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::broker::jvm::{Server, jvm, provide};
use crate::broker::{PATIENCE, free_addresses};
use crate::repo;

/// Flink's start scripts would work the memory out. A dead TaskManager refuses its heartbeats, which
/// is noticed in a second, while one that a loaded machine starves is waited for.
const SETTINGS: &str = "
jobmanager.rpc.address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
jobmanager.retrieve-taskmanager-hostname: false
rest.address: 127.0.0.1
rest.bind-address: 127.0.0.1
taskmanager.host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
taskmanager.numberOfTaskSlots: 8
taskmanager.load-balance.mode: SLOTS
taskmanager.cpu.cores: 1
taskmanager.memory.framework.heap.size: 128m
taskmanager.memory.framework.off-heap.size: 64m
taskmanager.memory.task.heap.size: 384m
taskmanager.memory.task.off-heap.size: 0b
taskmanager.memory.managed.size: 0b
taskmanager.memory.network.min: 64m
taskmanager.memory.network.max: 64m
taskmanager.memory.jvm-metaspace.size: 256m
taskmanager.memory.jvm-overhead.min: 128m
taskmanager.memory.jvm-overhead.max: 128m
heartbeat.interval: 500ms
heartbeat.timeout: 120s
pekko.ask.timeout: 120s
pekko.lookup.timeout: 120s
pekko.startup-timeout: 120s
pekko.tcp.timeout: 120s
web.refresh-interval: 100ms
";

const JOB_MANAGER: &str = "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint";
const TASK_MANAGER: &str = "org.apache.flink.runtime.taskexecutor.TaskManagerRunner";

/// Those of the options in Flink's own `config.yaml` that its core needs.
const FLAGS: &[&str] = &[
    "--add-opens=java.base/java.lang=ALL-UNNAMED",
    "--add-opens=java.base/java.util=ALL-UNNAMED",
    "-Dorg.apache.logging.log4j.level=WARN",
];

struct Process {
    dir: PathBuf,
    _server: Server,
}

impl Process {
    /// What the JobManager calls it.
    fn name(&self) -> String {
        self.dir.file_name().unwrap().to_str().unwrap().to_owned()
    }
}

/// It ends, and its files go, when it is dropped or this process ends in any way.
pub struct Cluster {
    /// `HOST:PORT` of the REST endpoint.
    pub address: String,
    config: String,
    /// What `lib/` would hold.
    jars: Vec<PathBuf>,
    /// The JobManager, and then the TaskManagers.
    processes: Vec<Process>,
}

impl Cluster {
    /// Starts one whose `lib/` has those of the jars whose names `keeps` accepts: Flink's, its Kafka
    /// connector's and Wasmill's. An error says what the machine lacks.
    pub fn start(task_managers: usize, keeps: impl Fn(&str) -> bool) -> Result<Cluster, String> {
        static PROVIDED: OnceLock<Result<(), String>> = OnceLock::new();
        let scripts = ["scripts/fetch-flink", "scripts/build-flink"];
        PROVIDED.get_or_init(|| scripts.into_iter().try_for_each(provide)).clone()?;
        let lib = fs::read_dir(repo(".tools/flink/lib")).unwrap().map(|jar| jar.unwrap().path());
        let mut jars: Vec<_> = lib.chain([repo("target/flink/wasmill-flink.jar")]).collect();
        jars.retain(|jar| keeps(jar.file_name().unwrap().to_str().unwrap()));
        jars.sort();

        let [address, rpc] = free_addresses();
        let [rest, rpc] = [&address, &rpc].map(|address| address.rsplit(':').next().unwrap());
        let config = format!("{SETTINGS}rest.port: {rest}\njobmanager.rpc.port: {rpc}\n");
        let mut cluster = Cluster { address, config, jars, processes: Vec::new() };
        cluster.spawn(JOB_MANAGER);
        (0..task_managers).for_each(|_| cluster.spawn(TASK_MANAGER));
        cluster.await_members();
        Ok(cluster)
    }

    fn spawn(&mut self, class: &str) {
        let dir = tempfile::Builder::new().prefix("flink").tempdir().unwrap().keep();
        let name = dir.file_name().unwrap().display();
        let config = format!("{}taskmanager.resource-id: {name}\n", self.config);
        fs::write(dir.join("config.yaml"), config).unwrap();
        let mut java = jvm(std::env::join_paths(&self.jars).unwrap());
        java.args(FLAGS).arg(format!("-Djava.io.tmpdir={}", dir.display()));
        java.args([class, "--configDir", "."]).env("WASMILL_HOME", crate::scratch::home(&dir));
        self.processes.push(Process { _server: Server::start(&dir, &java), dir });
    }

    /// The names of the TaskManagers that the JobManager knows, sorted, if it answers.
    fn members(&self) -> Option<Vec<String>> {
        let all = self.ask(minreq::get(self.url("/taskmanagers")))?;
        let names = all["taskmanagers"].as_array()?.iter().filter_map(|it| it["id"].as_str());
        let mut names: Vec<_> = names.map(str::to_owned).collect();
        names.sort();
        Some(names)
    }

    /// Waits until the JobManager knows just the TaskManagers that were started and not killed.
    pub fn await_members(&self) {
        let mut expected: Vec<_> = self.processes[1..].iter().map(Process::name).collect();
        expected.sort();
        let start = Instant::now();
        while self.members().as_ref() != Some(&expected) {
            let output = self.output();
            let is_hopeless = start.elapsed() > 2 * PATIENCE || output.contains("FATAL");
            assert!(!is_hopeless, "the cluster is not whole:\n{output:.8000}");
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// Kills with SIGKILL a TaskManager that runs a part of `job`, and starts a new one.
    pub fn replace_task_manager(&mut self, job: &str) {
        let vertices = self.get(&format!("/jobs/{job}"))["vertices"].take();
        let last = vertices.as_array().and_then(|all| all.last()?["id"].as_str()).unwrap();
        let subtasks = self.get(&format!("/jobs/{job}/vertices/{last}"))["subtasks"].take();
        let busy = |it: &Process| subtasks[0]["taskmanager-id"] == it.name();
        self.processes
            .remove(self.processes.iter().position(busy).expect("the job is not running"));
        self.spawn(TASK_MANAGER);
    }

    /// What its processes have printed: their logs, and the records of `stdout` sinks.
    pub fn output(&self) -> String {
        let read = |it: &Process| fs::read(it.dir.join("jvm.log")).unwrap_or_default();
        String::from_utf8_lossy(&self.processes.iter().flat_map(read).collect::<Vec<_>>()).into()
    }

    /// Asks the REST API.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ask(minreq::get(self.url(path))).expect("the JobManager does not answer")
    }

    /// Tells the REST API.
    #[track_caller]
    pub fn post(&self, path: &str, body: &Value) -> Value {
        let request = minreq::post(self.url(path)).with_body(body.to_string());
        self.ask(request).expect("the JobManager does not answer")
    }

    /// Cancels a job, and does not wait for it.
    #[track_caller]
    pub fn cancel(&self, job: &str) {
        self.ask(minreq::patch(self.url(&format!("/jobs/{job}")))).expect("no answer");
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn ask(&self, request: minreq::Request) -> Option<Value> {
        let response = request.with_timeout(PATIENCE.as_secs()).send().ok()?;
        serde_json::from_slice(response.as_bytes()).ok()
    }
}
