//! Which faults a run has, and how often.

use fastrand::Rng;

/// What the driver may do to a running job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The process dies, now or inside one of its next writes.
    Kill,
    /// The same, and what is not synced may be lost or torn.
    PowerCut,
    /// The job is stopped with a last checkpoint, and resumed.
    Stop,
    /// The job is killed, and started again from its last savepoint.
    Restore,
    WorkerDeath,
    /// Writes fail for a while.
    FullDisk,
    /// One of the disk's next operations fails, a sync or a removal too.
    DiskError,
    /// A task, a worker's messages or a sink's writes are held up.
    Delay,
    Swap,
    Rollback,
    /// A rollback that goes back to the restore point.
    Rewind,
    /// The job is changed to another parallelism and memory budget, with or without one more sink.
    Apply,
    Savepoint,
}

const ALL: [Fault; 13] = [
    Fault::Kill,
    Fault::PowerCut,
    Fault::Stop,
    Fault::Restore,
    Fault::WorkerDeath,
    Fault::FullDisk,
    Fault::DiskError,
    Fault::Delay,
    Fault::Swap,
    Fault::Rollback,
    Fault::Rewind,
    Fault::Apply,
    Fault::Savepoint,
];

/// A run has only some kinds of fault, so that the rare ones meet each other too.
pub struct Faults {
    kinds: Vec<Fault>,
    /// The mean number of steps between two.
    period: u32,
    /// Once none is left the job must end. A job gives up after ten fruitless restarts.
    left: u32,
    /// Whether faults come sooner during a change.
    strikes_changes: bool,
    /// Whether the input slows down for a change.
    pub slows_input: bool,
    pub workers: usize,
    /// Whether each start has a parallelism of its own.
    pub rescales: bool,
}

impl Faults {
    pub const NONE: Faults = Faults {
        kinds: Vec::new(),
        period: 1,
        left: 0,
        strikes_changes: false,
        slows_input: false,
        workers: 0,
        rescales: false,
    };

    pub fn random(rng: &mut Rng) -> Self {
        let mut kinds: Vec<_> = ALL.into_iter().filter(|_| rng.bool()).collect();
        kinds.push(ALL[rng.usize(..2)]);
        if kinds.contains(&Fault::Rollback) || kinds.contains(&Fault::Rewind) {
            kinds.push(Fault::Swap);
        }
        if kinds.contains(&Fault::Restore) {
            kinds.push(Fault::Savepoint);
        }
        let workers = if kinds.contains(&Fault::WorkerDeath) { rng.usize(1..=3) } else { 0 };
        Faults {
            kinds,
            period: 10 << rng.u32(0..6),
            left: 10,
            strikes_changes: rng.bool(),
            slows_input: rng.u8(..4) > 0,
            workers,
            rescales: true,
        }
    }

    /// The fault of this step, if it has one.
    pub fn draw(&self, rng: &mut Rng, is_changing: bool) -> Option<Fault> {
        let period =
            if is_changing && self.strikes_changes { self.period.min(30) } else { self.period };
        if self.left == 0 || rng.u32(..period) > 0 {
            return None;
        }
        rng.choice(&self.kinds).copied()
    }

    pub fn has(&self, fault: Fault) -> bool {
        self.kinds.contains(&fault)
    }

    /// Whether another fault may come with this one.
    pub fn has_spare(&self) -> bool {
        self.left > 1
    }

    pub fn spend(&mut self) {
        self.left -= 1;
    }
}
