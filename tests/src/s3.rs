//! A real S3 server on loopback: SeaweedFS, which refuses requests without its credentials.
//!
//! Tests reach its objects through its filer, and so without the client that they are testing.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::broker::free_addresses;
use super::broker::jvm::{Server, provide};

/// The bucket that exists. The credentials cannot make another.
pub const BUCKET: &str = "tests";
/// The value for `AWS_ACCESS_KEY_ID`.
pub const ACCESS_KEY: &str = "TESTSACCESSKEY";
/// The value for `AWS_SECRET_ACCESS_KEY`.
pub const SECRET_KEY: &str = "tests-secret-7f3a9c";

/// Long enough for a loaded machine.
const START_TIMEOUT: Duration = Duration::from_secs(120);
/// One node that calls nobody, with no service that the tests do not need.
const FLAGS: &str = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false \
    -master.peers=none -master.volumeSizeLimitMB=1024 -volume.max=32 -volume.minFreeSpace=0 -filer \
    -filer.localSocket=filer.sock -s3 -s3.config=s3.json -s3.localSocket=s3.sock -s3.iam=false \
    -s3.port.iceberg=0";

/// It ends, and its files go, when this process ends in any way.
pub struct S3 {
    /// `HOST:PORT` of its S3 service.
    pub address: String,
    filer: String,
    _server: Server,
}

impl S3 {
    /// The server that all tests share. An error says what the machine lacks.
    pub fn shared() -> Result<&'static S3, String> {
        static SHARED: OnceLock<Result<S3, String>> = OnceLock::new();
        SHARED.get_or_init(S3::start).as_ref().map_err(String::clone)
    }

    fn start() -> Result<S3, String> {
        provide("scripts/fetch-seaweedfs")?;
        let dir = tempfile::Builder::new().prefix("seaweedfs").tempdir().unwrap().keep();
        let identity = json!({
            "name": "tests",
            "credentials": [{ "accessKey": ACCESS_KEY, "secretKey": SECRET_KEY }],
            "actions": ["Read", "Write", "List"],
        });
        fs::write(dir.join("s3.json"), json!({ "identities": [identity] }).to_string()).unwrap();
        let tools = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../.tools");
        let mut weed = Command::new(tools.join("seaweedfs/bin/weed"));
        weed.arg("-logtostderr").args(FLAGS.split(' '));
        let addresses: [String; 8] = free_addresses();
        for (service, pair) in ["s3", "filer", "master", "volume"].iter().zip(addresses.chunks(2)) {
            let port = |index: usize| pair[index].rsplit(':').next().unwrap();
            weed.arg(format!("-{service}.port={}", port(0)));
            weed.arg(format!("-{service}.port.grpc={}", port(1)));
        }
        let [address, _, filer, ..] = addresses;
        let s3 = S3 { address, filer, _server: Server::start(&dir, &weed) };

        let start = Instant::now();
        let is_ready = || {
            let stored = minreq::put(s3.file_url("ready")).with_body("yes").send();
            stored.is_ok_and(|response| response.status_code == 201)
                && minreq::get(s3.endpoint()).send().is_ok()
        };
        while !is_ready() {
            let log = || fs::read_to_string(dir.join("jvm.log")).unwrap_or_default();
            assert!(start.elapsed() < START_TIMEOUT, "SeaweedFS did not start:\n{}", log());
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(s3)
    }

    /// The value for `AWS_ENDPOINT_URL`.
    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The variables that lead a program to it.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        [
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_ACCESS_KEY_ID", ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", SECRET_KEY.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    /// A part of the bucket that no other test has.
    pub fn prefix(&'static self) -> Prefix {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        Prefix { server: self, name: format!("t{}", COUNT.fetch_add(1, Relaxed)) }
    }

    fn file_url(&self, key: &str) -> String {
        let encode = |byte: u8| match byte {
            b'/' | b'.' | b'-' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        };
        let key: String = key.bytes().map(encode).collect();
        format!("http://{}/buckets/{BUCKET}/{key}", self.filer)
    }
}

/// The objects of one test. Keys are relative to it.
pub struct Prefix {
    /// Where they are.
    pub server: &'static S3,
    name: String,
}

impl Prefix {
    /// `s3://tests/PREFIX/key`.
    pub fn url(&self, key: &str) -> String {
        format!("s3://{BUCKET}/{}/{key}", self.name)
    }

    fn file_url(&self, key: &str) -> String {
        self.server.file_url(&format!("{}/{key}", self.name))
    }

    /// Writes an object.
    pub fn put(&self, key: &str, bytes: impl AsRef<[u8]>) {
        let response = minreq::put(self.file_url(key)).with_body(bytes.as_ref()).send().unwrap();
        assert_eq!(response.status_code, 201, "{key}: {:?}", response.as_str());
    }

    /// An object's bytes, if it exists.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let response = minreq::get(self.file_url(key)).send().unwrap();
        (response.status_code == 200).then(|| response.into_bytes())
    }

    /// Removes an object.
    pub fn delete(&self, key: &str) {
        assert_eq!(minreq::delete(self.file_url(key)).send().unwrap().status_code, 204);
    }

    /// The keys of all objects below `folder`, which has no slash at its end, in order.
    pub fn keys(&self, folder: &str) -> Vec<String> {
        /// Go's bit for a folder in a file's mode.
        const IS_FOLDER: u64 = 1 << 31;
        let request = minreq::get(self.file_url(folder) + "/?limit=100000");
        let response = request.with_header("Accept", "application/json").send().unwrap();
        let listing: Value = serde_json::from_slice(response.as_bytes()).unwrap_or_default();
        let mut keys = Vec::new();
        for entry in listing["Entries"].as_array().into_iter().flatten() {
            let name = entry["FullPath"].as_str().unwrap().rsplit('/').next().unwrap();
            let key = format!("{folder}/{name}");
            match entry["Mode"].as_u64().unwrap() & IS_FOLDER {
                0 => keys.push(key),
                _ => keys.extend(self.keys(&key)),
            }
        }
        keys.sort();
        keys
    }
}
