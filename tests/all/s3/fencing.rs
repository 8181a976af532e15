//! Two jobs on one remote folder, with their requests in every order that matters.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use wasmill_engine::checkpoint::RemoteStorage;
use wasmill_engine::storage::{ObjectStore, Storage};

const DIR: &str = "s3://bucket/state";

type Rival = Box<dyn FnOnce() + Send>;

/// An object's version is its bytes.
#[derive(Default)]
struct Memory {
    objects: Mutex<BTreeMap<PathBuf, Bytes>>,
    /// What happens after so many more requests.
    rival: Mutex<Option<(usize, Rival)>>,
    ignores_conditions: bool,
}

impl Memory {
    fn request<T>(&self, serve: impl FnOnce(&mut BTreeMap<PathBuf, Bytes>) -> T) -> T {
        let due = self
            .rival
            .lock()
            .unwrap()
            .take_if(|(left, _)| left.checked_sub(1).map(|fewer| *left = fewer).is_none());
        if let Some((_, rival)) = due {
            rival();
        }
        serve(&mut self.objects.lock().unwrap())
    }
}

impl ObjectStore for Memory {
    fn list(&self, _: &Path) -> io::Result<Vec<String>> {
        let name = |url: &PathBuf| url.file_name().unwrap().to_str().unwrap().to_owned();
        Ok(self.request(|all| all.keys().map(name).collect()))
    }

    fn get(&self, url: &Path) -> io::Result<(Bytes, String)> {
        let bytes = self.request(|all| all.get(url).cloned()).ok_or(ErrorKind::NotFound)?;
        Ok((bytes.clone(), format!("{bytes:?}")))
    }

    fn put_if(&self, url: &Path, version: Option<&str>, bytes: Bytes) -> io::Result<String> {
        self.request(|all| {
            let found = all.get(url).map(|bytes| format!("{bytes:?}"));
            if found.as_deref() != version && !self.ignores_conditions {
                return Err(ErrorKind::AlreadyExists.into());
            }
            all.insert(url.into(), bytes.clone());
            Ok(format!("{bytes:?}"))
        })
    }

    fn download(&self, url: &Path, to: &mut dyn Write) -> io::Result<()> {
        to.write_all(&self.get(url)?.0)
    }

    fn upload(&self, url: &Path, from: &mut dyn Read) -> io::Result<()> {
        let bytes = io::read_to_string(from)?.into();
        self.request(|all| all.insert(url.into(), bytes));
        Ok(())
    }

    fn delete(&self, url: &Path) -> io::Result<()> {
        self.request(|all| all.remove(url));
        Ok(())
    }
}

fn file(name: &str) -> PathBuf {
    Path::new(DIR).join(name)
}

/// The text of the newest checkpoint that counts.
fn newest(storage: &dyn Storage) -> String {
    let names = storage.list(DIR.as_ref()).unwrap().into_iter();
    let Some(name) = names.filter(|name| name.ends_with(".wmc")).max() else { return "".into() };
    let path = file(&name);
    String::from_utf8(storage.read(&path, 0, storage.size(&path).unwrap() as usize).unwrap())
        .unwrap()
}

/// It uses its folder as the supervisor does.
struct Job {
    storage: Arc<dyn Storage>,
    _lock: Box<dyn Send>,
}

impl Job {
    fn open(store: &Arc<Memory>) -> io::Result<Job> {
        let storage = RemoteStorage::temporary(store.clone());
        Ok(Job { _lock: storage.lock(DIR.as_ref())?, storage })
    }

    fn begin(&self) -> io::Result<()> {
        match self.storage.remove(&file("finished")) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    fn checkpoint(&self, id: u64, text: &str) -> io::Result<()> {
        self.storage.create(&file("partial.tmp"))?.write_all(text.as_bytes())?;
        self.storage.rename(&file("partial.tmp"), &file(&format!("checkpoint-{id:08}.wmc")))?;
        self.storage.sync_folder(DIR.as_ref())
    }

    fn log(&self, text: &str) -> io::Result<()> {
        let mut log = self.storage.create(&file("log"))?;
        log.write_all(text.as_bytes()).and_then(|()| log.sync())
    }
}

#[test]
fn a_checkpoint_counts_only_if_the_next_owner_has_seen_it() {
    // The old job's id may be the same as the new one's, or higher after failed checkpoints. An
    // earlier job may have left an object of that name.
    for (id, has_leftover) in [(2, false), (2, true), (5, false)] {
        for requests in 0.. {
            let store = Arc::<Memory>::default();
            let old = Job::open(&store).unwrap();
            old.checkpoint(1, "first").unwrap();
            if has_leftover {
                store.upload(&file("checkpoint-00000002.wmc"), &mut &b"left"[..]).unwrap();
            }
            let shared = store.clone();
            let take_over = move || {
                let new = Job::open(&shared).unwrap();
                assert_eq!(newest(&*new.storage), "first");
                new.begin().and_then(|()| new.checkpoint(2, "new")).unwrap();
            };
            *store.rival.lock().unwrap() = Some((requests, Box::new(take_over)));
            let outcome = old.checkpoint(id, "old").map_err(|error| error.kind());
            let is_undisturbed = store.rival.lock().unwrap().take().is_some();
            let found = newest(&*RemoteStorage::temporary(store));
            if is_undisturbed {
                assert_eq!((outcome, &*found, requests >= 3), (Ok(()), "old", true));
                break;
            }
            assert_eq!((outcome, &*found), (Err(ErrorKind::WouldBlock), "new"), "{id} {requests}");
        }
    }
}

#[test]
fn a_job_cannot_take_a_folder_that_has_changed_since_it_looked() {
    let changes: [fn(&Job) -> io::Result<()>; 2] = [|it| it.checkpoint(2, "b"), |it| it.log("b")];
    for change in changes {
        let store = Arc::<Memory>::default();
        let old = Job::open(&store).unwrap();
        old.checkpoint(1, "a").unwrap();
        let new = Job::open(&store).unwrap();
        change(&old).unwrap();
        assert_eq!(new.begin().unwrap_err().to_string(), "another job is running with it");
        old.checkpoint(3, "c").unwrap();
    }
}

#[test]
fn a_former_owner_cannot_make_a_file_durable() {
    let store = Arc::<Memory>::default();
    let old = Job::open(&store).unwrap();
    old.log("old").unwrap();
    Job::open(&store).unwrap().log("new").unwrap();
    assert_eq!(old.log("late").unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(store.get(&file("log")).unwrap().0, "new");
}

#[test]
fn a_server_that_ignores_conditions_is_refused() {
    let store = Arc::new(Memory { ignores_conditions: true, ..Memory::default() });
    assert!(Job::open(&store).is_err_and(|error| error.to_string().contains("If-Match")));
}

#[test]
fn a_lock_of_version_1_is_read() {
    let lock = r#"{"version":1,"nonce":"00c0ffee","owner":"0badcafe","checkpoint":1,"changes":2}"#;
    let store = Arc::<Memory>::default();
    let put = |name, text: &str| store.upload(&file(name), &mut text.as_bytes()).unwrap();
    put("checkpoint-00000001.wmc", "one");
    put("checkpoint-00000002.wmc", "two");
    // A local folder's lock is empty.
    for (lock, expected) in [(lock, "one"), ("", "two")] {
        put("wasmill.lock", lock);
        assert_eq!(newest(&*Job::open(&store).unwrap().storage), expected);
    }
    put("wasmill.lock", &lock.replace("\"version\":1", "\"version\":2"));
    assert!(Job::open(&store).is_err_and(|error| error.to_string().contains("later release")));
}
