//! Flink's REST API.

use anyhow::{Context, anyhow, bail};
use minreq::Method;
use serde_json::{Value, json};

use super::{jar, trouble};
use crate::Error;

/// The release that the binding jar is built for.
const FLINK: &str = "2.3";
/// In seconds. A slow request has the JobManager take in the modules and compile them.
const QUICK: u64 = 20;
const SLOW: u64 = 900;

pub struct Cluster {
    url: String,
    /// What must not be shown of its answers.
    pub secrets: Vec<String>,
}

/// Why a job failed or was restarted.
pub struct Failure {
    pub time: Option<i64>,
    pub cause: String,
}

impl Cluster {
    /// It does not connect yet.
    pub fn at(address: &str) -> Result<Self, Error> {
        let rest = address.strip_prefix("http://").unwrap_or(address).trim_end_matches('/');
        let port = rest.split('/').next().and_then(|host| host.rsplit_once(':'));
        let why = if address.starts_with("https://") || address.contains('@') {
            "speaks plain HTTP, with no login; reach a secured endpoint through a tunnel"
        } else if !port.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok())
            || !rest.bytes().all(|byte| byte.is_ascii_graphic())
        {
            "takes the JobManager's REST endpoint as HOST:PORT, such as localhost:8081"
        } else {
            return Ok(Cluster { url: format!("http://{rest}"), secrets: Vec::new() });
        };
        Err(Error::invalid(format!("`--flink` {why}")))
    }

    /// Starts the job in `jar`, which needs so many `slots`, and returns its id.
    pub fn run(
        &self,
        jar: Vec<u8>,
        slots: usize,
        savepoint: Option<&str>,
    ) -> anyhow::Result<String> {
        self.check()?;
        self.count_slots(slots);
        let path = format!("/jars/{}", self.upload(jar).context("cannot upload the job")?);
        let body = json!({ "entryClass": jar::MAIN_CLASS, "savepointPath": savepoint });
        let started =
            self.post(&format!("{path}/run"), "application/json", body.to_string().into());
        // The job has its own copy by now, and this one may hold passwords.
        if let Err(error) = self.send(self.request(Method::Delete, &path)) {
            tracing::warn!("{}{path} could not be removed: {error:#}", self.url);
        }
        self.text(&started.context("the job did not start")?, "jobid")
    }

    /// Warns if a job that needs so many slots would wait for them, which Flink does in silence.
    fn count_slots(&self, needed: usize) {
        let free = self.get("/overview").ok().and_then(|all| all["slots-available"].as_u64());
        if let Some(free) = free.filter(|free| *free < needed as u64) {
            tracing::warn!(
                "the job needs {needed} of the cluster's slots and {free} are free, so it may wait; \
                 add TaskManagers, or lower its parallelism"
            );
        }
    }

    /// A job's state, and its latest failure.
    pub fn progress(&self, job: &str) -> anyhow::Result<(String, Option<Failure>)> {
        let state = self.text(&self.get(&format!("/jobs/{job}/status"))?, "status")?;
        // Unlike the history of exceptions, the result does not come from a cache.
        if state == "FAILED" {
            let result = self.get(&format!("/jobs/{job}/execution-result"))?;
            let trace = &result["job-execution-result"]["failure-cause"]["stack-trace"];
            if let Some(trace) = trace.as_str() {
                return Ok((state, Some(Failure { time: None, cause: self.explain(trace) })));
            }
        }
        let history = self.get(&format!("/jobs/{job}/exceptions?maxExceptions=1"))?;
        let latest = &history["exceptionHistory"]["entries"][0];
        let failure = latest["stacktrace"].as_str().map(|trace| Failure {
            time: latest["timestamp"].as_i64(),
            cause: self.explain(trace),
        });
        Ok((state, failure))
    }

    fn check(&self) -> anyhow::Result<()> {
        let config = self.get("/config")?;
        let version = self.text(&config, "flink-version")?;
        if !version.split(['.', '-']).take(2).eq(FLINK.split('.')) {
            let version = version.escape_debug();
            tracing::warn!("the cluster runs Flink {version}, and Wasmill is built for {FLINK}");
        }
        if config["features"]["web-submit"] == false {
            bail!("the cluster takes no jars; set `web.submit.enable: true` in its config.yaml");
        }
        Ok(())
    }

    /// Returns the cluster's name for the jar.
    fn upload(&self, jar: Vec<u8>) -> anyhow::Result<String> {
        // A file cannot well contain its own hash.
        let boundary = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(&jar));
        let head = format!(
            "--{boundary}\r\n\
             Content-Disposition: form-data; name=\"jarfile\"; filename=\"wasmill-job.jar\"\r\n\
             Content-Type: application/x-java-archive\r\n\r\n"
        );
        let body = [head.as_bytes(), &jar, format!("\r\n--{boundary}--\r\n").as_bytes()].concat();
        let kind = format!("multipart/form-data; boundary={boundary}");
        let path = self.text(&self.post("/jars/upload", &kind, body)?, "filename")?;
        Ok(path.rsplit('/').next().unwrap_or_default().to_owned())
    }

    fn request(&self, method: Method, path: &str) -> minreq::Request {
        let request = minreq::Request::new(method, format!("{}{path}", self.url));
        request.with_timeout(QUICK).with_follow_redirects(false)
    }

    fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.send(self.request(Method::Get, path))
    }

    fn post(&self, path: &str, kind: &str, body: Vec<u8>) -> anyhow::Result<Value> {
        let request = self.request(Method::Post, path).with_header("Content-Type", kind);
        self.send(request.with_body(body).with_timeout(SLOW))
    }

    fn send(&self, request: minreq::Request) -> anyhow::Result<Value> {
        let response = request
            .send()
            .map_err(|error| anyhow!("no answer from Flink at {}: {error}", self.url))?;
        let body: Value = serde_json::from_slice(response.as_bytes()).unwrap_or_default();
        match body["errors"].as_array().and_then(|errors| errors.last()?.as_str()) {
            Some(trace) => bail!(self.explain(trace)),
            None if (200..300).contains(&response.status_code) => Ok(body),
            None => Err(self.stranger()),
        }
    }

    fn text(&self, answer: &Value, name: &str) -> anyhow::Result<String> {
        answer[name].as_str().map(str::to_owned).ok_or_else(|| self.stranger())
    }

    fn stranger(&self) -> anyhow::Error {
        anyhow!("{} does not answer as a JobManager's REST endpoint does", self.url)
    }

    fn explain(&self, trace: &str) -> String {
        trouble::explain(trace, &self.secrets)
    }
}
