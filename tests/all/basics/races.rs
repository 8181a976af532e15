//! Model checks of the engine's own mailbox and exchange files, under a scheduler that tries their
//! interleavings. A lost wake-up shows as a deadlock.
#![allow(dead_code, reason = "the engine uses more of the included files than these checks do")]

#[path = "../../../runtime/engine/src/exchange/budget.rs"]
mod budget;
#[path = "../../../runtime/engine/src/exchange/channel.rs"]
mod channel;
#[path = "../../../runtime/engine/src/exchange/gate.rs"]
mod gate;
#[path = "../../../runtime/engine/src/task/mailbox.rs"]
mod mailbox;
#[path = "../../../runtime/engine/src/exchange/pool.rs"]
mod pool;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use channel::{Barrier, BufferOrEvent, ResultSubpartition};
use gate::{InputGate, UnionInputGate};
use mailbox::{MailboxProcessor, MailboxTask, Next, TaskMailbox};
use pool::{BufferPool, NetworkBuffer, SEGMENT_SIZE};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner, thread};

const CANCEL: u8 = 0;
/// In a producer's script, a barrier. In what a consumer saw, the same.
const BARRIER: u8 = 100;
/// In a producer's script, a record that needs the one oversized segment.
const HUGE: u8 = 50;

type Mailbox = Arc<TaskMailbox<u8>>;

struct Task<F> {
    mail: Vec<u8>,
    action: F,
}

impl<F: FnMut(&[u8]) -> Next> MailboxTask for Task<F> {
    type Mail = u8;
    type Error = ();

    fn process_mail(&mut self, mail: u8) -> Result<(), ()> {
        self.mail.push(mail);
        if mail == CANCEL { Err(()) } else { Ok(()) }
    }

    fn run_default_action(&mut self) -> Result<Next, ()> {
        Ok((self.action)(&self.mail))
    }
}

/// Runs a mailbox loop, and returns the mail that it ran.
fn run(mailbox: &Mailbox, action: impl FnMut(&[u8]) -> Next) -> Vec<u8> {
    let mut task = Task { mail: Vec::new(), action };
    let cancelled = MailboxProcessor(mailbox.clone()).run_mailbox_loop(&mut task).is_err();
    assert_eq!(cancelled, task.mail.last() == Some(&CANCEL));
    task.mail
}

/// Sends `script` through a pool of one segment, waiting on its mailbox when that is out.
fn producer(to: Arc<ResultSubpartition>, script: &[u8]) -> (Mailbox, thread::JoinHandle<Vec<u8>>) {
    let (mailbox, mut script) =
        (Mailbox::clone(&TaskMailbox::new()), VecDeque::from(script.to_vec()));
    let (pool, own) = (BufferPool::new(1, Waker::from(mailbox.clone())), mailbox.clone());
    let action = move |_: &[u8]| {
        match script.front().copied() {
            None => {
                to.add(BufferOrEvent::EndOfData);
                return Next::Stop;
            }
            Some(BARRIER) => to.add(BufferOrEvent::Barrier(Barrier {
                id: 1,
                snapshot: true,
                last: false,
                savepoint: false,
                swap: None,
            })),
            Some(value) => {
                let Some(mut segment) =
                    pool.request(if value == HUGE { 2 * SEGMENT_SIZE } else { 1 })
                else {
                    return Next::Suspend(None);
                };
                segment.bytes.push(value);
                to.add(BufferOrEvent::Buffer(NetworkBuffer {
                    segment,
                    has_control: false,
                    flushed: false,
                }));
            }
        }
        script.pop_front();
        Next::Continue
    };
    (mailbox, thread::spawn(move || run(&own, action)))
}

/// Reads until every channel has ended, or `most` items have come.
fn consume(mailbox: &Mailbox, mut gates: UnionInputGate, most: usize) -> Vec<u8> {
    let (mut seen, mut open) = (Vec::new(), gates.channels());
    run(mailbox, |_| {
        match gates.poll_next().map(|arrival| arrival.item) {
            None => return Next::Suspend(None),
            Some(BufferOrEvent::Buffer(buffer)) => seen.extend(&buffer.segment.bytes),
            Some(BufferOrEvent::EndOfData) => open -= 1,
            Some(_) => seen.push(BARRIER),
        }
        if open == 0 || seen.len() == most { Next::Stop } else { Next::Continue }
    });
    seen
}

fn sample(model: impl Fn() + Send + Sync + Clone + 'static) {
    Runner::new(RandomScheduler::new_from_seed(1, 2000), Config::new()).run(model.clone());
    Runner::new(PctScheduler::new_from_seed(2, 4, 2000), Config::new()).run(model);
}

#[test]
fn all_mail_that_a_closing_mailbox_accepts_is_run_in_order() {
    let model = || {
        let mailbox: Mailbox = TaskMailbox::new();
        let sending = mailbox.clone();
        let sender = thread::spawn(move || {
            [1, 2].into_iter().filter(|mail| sending.put(*mail)).collect::<Vec<_>>()
        });
        let ran =
            run(&mailbox, |mail| if mail.is_empty() { Next::Suspend(None) } else { Next::Stop });
        assert_eq!(ran, sender.join().unwrap());
        assert!(!mailbox.put(3));
    };
    shuttle::check_dfs(model, None);
}

#[test]
fn a_wake_up_is_never_lost() {
    let model =
        || {
            let (mailbox, ready): (Mailbox, _) =
                (TaskMailbox::new(), Arc::new(crate::sync::Mutex::new(false)));
            let (waker, setting) = (Waker::from(mailbox.clone()), ready.clone());
            let other = thread::spawn(move || {
                *setting.lock().unwrap() = true;
                waker.wake();
            });
            let ran = run(&mailbox, |_| {
                if *ready.lock().unwrap() { Next::Stop } else { Next::Suspend(None) }
            });
            other.join().unwrap();
            assert!(ran.is_empty());
        };
    shuttle::check_dfs(model, None);
}

#[test]
fn urgent_mail_goes_first() {
    let model = || {
        let mailbox: Mailbox = TaskMailbox::new();
        assert!(mailbox.put(1) && mailbox.put_first(CANCEL));
        assert_eq!(run(&mailbox, |_| Next::Continue), [CANCEL]);
    };
    shuttle::check_dfs(model, None);
}

#[test]
fn buffers_arrive_in_order_and_barriers_align_across_gates() {
    sample(|| {
        let mailbox: Mailbox = TaskMailbox::new();
        let gates = [2, 1].map(|channels| InputGate::new(channels, Waker::from(mailbox.clone())));
        let producers = [
            producer(gates[0].subpartition(0), &[1, 2, BARRIER, 61, 62]),
            producer(gates[0].subpartition(1), &[BARRIER, 63]),
            producer(gates[1].subpartition(0), &[HUGE, HUGE, BARRIER]),
        ];
        let seen = consume(&mailbox, UnionInputGate::new(gates.into()), usize::MAX);
        producers.into_iter().for_each(|(_, thread)| assert!(thread.join().unwrap().is_empty()));
        let of = |values: &[u8]| {
            seen.iter().copied().filter(|seen| values.contains(seen)).collect::<Vec<_>>()
        };
        assert_eq!(of(&[1, 2, BARRIER, 61, 62]), [1, 2, BARRIER, 61, 62]);
        assert_eq!(of(&[HUGE, BARRIER, 63]), [HUGE, HUGE, BARRIER, 63]);
    });
}

#[test]
fn a_consumer_that_goes_away_frees_its_producer() {
    sample(|| {
        let mailbox: Mailbox = TaskMailbox::new();
        let gate = InputGate::new(1, Waker::from(mailbox.clone()));
        let (_, thread) = producer(gate.subpartition(0), &[1, 2, 3, 4]);
        assert_eq!(consume(&mailbox, UnionInputGate::new(vec![gate]), 1), [1]);
        thread.join().unwrap();
    });
}

#[test]
fn a_producer_under_backpressure_still_takes_mail_and_can_be_cancelled() {
    sample(|| {
        let unread = InputGate::new(1, Waker::noop().clone());
        let (mailbox, thread) = producer(unread.subpartition(0), &[1, 2]);
        assert!(mailbox.put(7) && mailbox.put(CANCEL));
        assert_eq!(thread.join().unwrap(), [7, CANCEL]);
    });
}
