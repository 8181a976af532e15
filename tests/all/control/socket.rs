//! The control socket itself.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use wasmill_tests::{Running, Scratch, wait_until};

use super::rig::*;

fn sockets(dir: &Scratch) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir.path("home/run")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "sock")).collect()
}

#[test]
fn it_is_for_its_owner_alone_and_goes_with_the_job() {
    let job = Live::new(OFF, STAMPING);
    let mode = |path: &PathBuf| fs::metadata(path).unwrap().mode() & 0o777;
    assert_eq!([&job.dir.path("home/run"), &sockets(&job.dir)[0]].map(mode), [0o700, 0o600]);
    job.run.finish().ok();
    assert!(sockets(&job.dir).is_empty());
}

#[test]
fn a_folder_that_others_can_enter_is_not_used() {
    let dir = folder(OFF, STAMPING);
    fs::create_dir_all(dir.path("home/run")).unwrap();
    fs::set_permissions(dir.path("home/run"), fs::Permissions::from_mode(0o755)).unwrap();
    let done = dir.run("x\n").ok().says(&["no control socket", "only this user"]);
    assert_eq!(done.stdout, "x/a\n");
    dir.wasmill(&["ps"]).fails(1, &["only this user"]);
}

#[test]
fn a_killed_jobs_socket_is_no_obstacle() {
    let dir = Live::new(OFF, STAMPING).crash();
    assert_eq!(sockets(&dir).len(), 1);
    assert_eq!(dir.wasmill(&["ps"]).ok().lines().len(), 1);
    dir.wasmill(&["stop", "job"]).fails(1, &["no job called `job`"]);
    assert_eq!(Live::start(dir, RUN).status()["name"], "job");
}

#[test]
#[cfg(target_os = "linux")]
fn a_long_home_and_an_odd_name_fit() {
    let name = "../odd name/é".repeat(20);
    let dir = folder(&format!("name = '{name}'"), &[IN, PRINT]);
    let spawn = |args: &[&str]| {
        let mut command = dir.command(args);
        command.env("WASMILL_HOME", dir.path(&"long/".repeat(40)));
        Running::spawn(command)
    };
    let run = spawn(RUN);
    wait_until("it is listed", || spawn(&["ps"]).finish().ok().stdout.contains(&name));
    spawn(&["stop", &name]).finish().ok();
    run.wait().ok();
}

#[test]
fn a_second_job_of_one_name_gets_a_number() {
    let mut first = Live::new(OFF, STAMPING);
    let mut second = first.dir.spawn(RUN);
    wait_until("both are listed", || first.dir.wasmill(&["ps"]).stdout.contains("job-2 "));
    first.dir.wasmill(&["swap", "job-2", "m", &path("tally-b")]).ok();
    second.send("x\n");
    assert_eq!(second.finish().ok().says(&["as `job-2`"]).stdout, "x/b\n");
    first.answers("x", &["x/a"]);
    assert_eq!(first.status()["name"], "job");
}

#[test]
fn garbage_and_silent_clients_leave_the_job_answering() {
    let mut job = Live::new(OFF, STAMPING);
    let connect = || UnixStream::connect(&sockets(&job.dir)[0]).unwrap();
    let _silent = connect();
    let (endless, nested) = (vec![b'x'; 3 << 20], vec![b'['; 100_000]);
    for garbage in [&b""[..], b"hello\n", b"\xff\xfe\0\n", b"{\"Swap\":{}}\n", &endless, &nested] {
        let (mut stream, mut answer) = (connect(), String::new());
        // The job may hang up before it has read it all.
        let _ = stream.write_all(garbage);
        let _ = stream.shutdown(std::net::Shutdown::Write);
        let _ = stream.read_to_string(&mut answer);
        assert!(answer.is_empty() || answer.contains("does not know this request"), "{answer}");
    }
    assert_eq!(job.status()["state"], "running");
    job.answers("x", &["x/a"]);
}
