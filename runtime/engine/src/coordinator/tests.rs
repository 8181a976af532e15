//! Orders of events that a running job seldom shows. The simulation tries the rest at random.

use super::*;

/// A source in the job's own process, and one task in a worker.
struct Job {
    coordinator: Coordinator,
    now: Instant,
}

impl Job {
    /// One whose first checkpoint is written.
    fn running() -> Self {
        let tasks = [true, false].map(|is_source| TaskRole { is_source, in_worker: !is_source });
        let shape = JobShape {
            tasks: tasks.to_vec(),
            checkpoint_interval: Some(Duration::from_secs(1000)),
            acknowledges: false,
            holds_records: false,
        };
        let mut job = Job { coordinator: Coordinator::new(shape, 1).0, now: Instant::now() };
        job.handle(deployed(1));
        job.pass(1);
        job.handle(Event::CheckpointWritten);
        job
    }

    fn handle(&mut self, event: Event) -> String {
        format!("{:?}", self.coordinator.handle(event, self.now))
    }

    fn report(&mut self, task: usize, report: Report) -> String {
        self.handle(Event::Task(self.coordinator.attempt, task, report))
    }

    fn pass(&mut self, id: u64) -> String {
        self.report(0, Report::Passed(id, Ok(Vec::new())));
        self.report(1, Report::Passed(id, Ok(Vec::new())))
    }

    fn lose_worker(&mut self) -> String {
        self.handle(Event::WorkerLost(self.coordinator.attempt, "it died".into()))
    }
}

fn deployed(id: u64) -> Event {
    Event::Deployed(Ok(Barrier { id, snapshot: true, last: false, savepoint: false, swap: None }))
}

const SWAP: Request = Request::Swap { attempt: 0, voters: 1, probation: Duration::ZERO };

#[test]
fn a_swap_stands_only_once_its_checkpoint_is_durable() {
    let mut job = Job::running();
    assert!(job.handle(Event::Request(7, SWAP)).contains("swap: Some(7)"));
    assert_eq!(job.report(1, Report::Vote(2, Ok(()))), "[]");
    let effects = job.pass(2);
    assert!(effects.contains("WriteCheckpoint") && !effects.contains("Commit"), "{effects}");
    let effects = job.handle(Event::CheckpointWritten);
    assert_eq!(effects, "[Tell(Commit), Tell(Verdict(7, Stands)), Answer(7, Ok(()))]");
}

#[test]
fn the_snapshot_of_a_swap_that_timed_out_is_not_written() {
    let mut job = Job::running();
    job.handle(Event::Request(7, SWAP));
    job.now = job.coordinator.deadline().unwrap();
    assert!(job.handle(Event::Tick).starts_with("[Tell(Verdict(7, Refused)), Answer(7, Err("));
    job.report(1, Report::Vote(2, Ok(())));
    assert_eq!(job.pass(2), "[Tell(BarrierPassed(Flushed))]");
}

#[test]
fn new_tasks_wait_for_the_old_ones_and_ignore_their_reports() {
    let mut job = Job::running();
    assert!(job.lose_worker().ends_with("Tell(Retire)]"));
    job.handle(Event::Stop { drain: false });
    let effects = job.report(0, Report::Exited(Err(Error::Cancelled)));
    assert_eq!(
        effects,
        "[Deploy { attempt: 1, barrier_id: 2, stop: Some(Stop { drain: false }) }]"
    );
    job.handle(deployed(2));
    assert_eq!(job.handle(Event::Task(0, 1, Report::Failed(Error::OutputClosed))), "[]");
    assert!(job.handle(Event::Request(7, SWAP)).contains("it died"));
}

#[test]
fn the_first_stop_decides_whether_the_job_drains() {
    for drain in [false, true] {
        let mut job = Job::running();
        assert!(job.handle(Event::Stop { drain }).contains(&format!("Stop {{ drain: {drain} }}")));
        assert!(!job.handle(Event::Stop { drain: !drain }).contains("Tell"));
    }
}

#[test]
fn a_drain_takes_no_snapshot_but_the_terminal_one() {
    let mut job = Job::running();
    job.now = job.coordinator.deadline().unwrap();
    assert!(!job.handle(Event::Stop { drain: true }).contains("Barrier"));
    assert_eq!(job.coordinator.deadline(), None);
    assert_eq!(job.handle(Event::Request(7, Request::Savepoint)), "[]");
    assert!(job.report(0, Report::BarrierWanted).contains("snapshot: false"));
    job.pass(2);
    job.report(0, Report::Finished);
    assert!(job.report(1, Report::Finished).contains("snapshot: true, last: true"));
    assert!(job.pass(3).contains("terminal: true"));
}

#[test]
fn a_job_that_never_gets_further_gives_up() {
    let mut job = Job::running();
    job.lose_worker();
    job.report(0, Report::Exited(Err(Error::Cancelled)));
    let mut die = || job.handle(Event::Deployed(Err(Error::WorkerLost("it died".into()))));
    for _ in 1..MAX_FRUITLESS_RESTARTS {
        assert!(die().contains("Deploy {"));
    }
    assert!(die().contains("End(Err(Worker(\"it died, and the job has restarted 10 times"));
}
