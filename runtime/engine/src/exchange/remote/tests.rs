use std::io::{Read, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::task::{Wake, Waker};

use wasmill_abi::{Frames, Parts};

use super::link::CREDITS;
use super::wire::Message;
use super::*;
use crate::exchange::channel::Window;
use crate::exchange::pool::{BufferPool, NetworkBuffer, SEGMENT_SIZE};
use crate::exchange::{Barrier, BufferOrEvent, InputGate, ResultSubpartition, UnionInputGate};

/// It only bounds how long a failing test takes.
const TIMEOUT: Duration = Duration::from_secs(90);

struct Notifier(Sender<()>);

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        let _ = self.0.send(());
    }
}

fn bell() -> (Waker, Receiver<()>) {
    let (ring, rung) = mpsc::channel();
    (Arc::new(Notifier(ring)).into(), rung)
}

struct Producer(Arc<ResultSubpartition>, Arc<BufferPool>, Receiver<()>);

impl Producer {
    fn new(link: &mut Link, segments: usize) -> Self {
        let (waker, rung) = bell();
        Producer(link.add_outgoing(), BufferPool::new(segments, waker), rung)
    }

    /// Sends a buffer with one record, once the pool has a segment.
    fn send(&self, value: &[u8]) {
        let mut segment = loop {
            match self.1.request(value.len() + 12) {
                Some(segment) => break segment,
                None => self.2.recv_timeout(TIMEOUT).unwrap(),
            }
        };
        Parts::record(value).write(&mut segment.bytes);
        self.0.add(BufferOrEvent::Buffer(NetworkBuffer {
            segment,
            has_control: false,
            flushed: false,
        }));
    }
}

struct Consumer(UnionInputGate, Receiver<()>);

impl Consumer {
    fn new(link: &mut Link) -> Self {
        let (waker, rung) = bell();
        let gate = InputGate::new(1, waker);
        link.add_incoming(gate.subpartition(0));
        Consumer(UnionInputGate::new(vec![gate]), rung)
    }

    fn next(&mut self) -> BufferOrEvent {
        loop {
            match self.0.poll_next() {
                Some(arrival) => return arrival.item,
                None => self.1.recv_timeout(TIMEOUT).unwrap(),
            }
        }
    }

    fn value(&mut self) -> Vec<u8> {
        let BufferOrEvent::Buffer(buffer) = self.next() else { panic!("an event came") };
        Frames::new(&buffer.segment.bytes).next().unwrap().value().unwrap().to_vec()
    }
}

/// Starts process 1, and returns it with its port.
fn listen(secret: Secret, link: Link) -> (Network, u16) {
    let listener = Mesh::listen().unwrap();
    let port = listener.local_addr().unwrap().port();
    let mesh = Mesh { here: 1, secret, listener: Some(listener), ports: vec![0, port] };
    (mesh.start([(0, link)].into(), drop).unwrap(), port)
}

fn connect(secret: Secret, link: Link, port: u16) -> Network {
    let mesh = Mesh { here: 0, secret, listener: None, ports: vec![0, port] };
    mesh.start([(1, link)].into(), drop).unwrap()
}

#[test]
fn a_stalled_channel_does_not_stall_its_neighbour() {
    let (mut near, mut far, secret) = (Link::default(), Link::default(), Secret::random().unwrap());
    // More than the sockets' own buffers hold, were it sent.
    let backlog = 128 * CREDITS;
    let (stalled, lively) = (Producer::new(&mut near, backlog), Producer::new(&mut near, 2));
    let (mut late, mut prompt) = (Consumer::new(&mut far), Consumer::new(&mut far));
    let (_far, port) = listen(secret, far);
    let _near = connect(secret, near, port);

    let value = |n: usize, len: usize| n.to_le_bytes().repeat(len / 8);
    let barrier = Barrier { id: 7, snapshot: true, last: false, savepoint: false, swap: None };
    (0..backlog).for_each(|n| stalled.send(&value(n, SEGMENT_SIZE - 16)));
    stalled.0.add(BufferOrEvent::Barrier(barrier));
    for n in 0..10 * CREDITS {
        let value = value(n, if n % 10 == 0 { 10 * SEGMENT_SIZE } else { 8 });
        lively.send(&value);
        assert!(prompt.value() == value);
    }
    assert!(stalled.1.request(1).is_none(), "the stalled producer feels no backpressure");

    (0..backlog).for_each(|n| assert!(late.value() == value(n, SEGMENT_SIZE - 16)));
    assert!(matches!(late.next(), BufferOrEvent::Barrier(found) if found == barrier));
}

#[test]
fn a_window_reaches_the_producer_and_a_consumer_that_goes_away_lifts_it() {
    let (mut near, mut far, secret) = (Link::default(), Link::default(), Secret::random().unwrap());
    let (producer, consumer) = (near.add_outgoing(), Consumer::new(&mut far));
    let (_far, port) = listen(secret, far);
    let _near = connect(secret, near, port);
    let (waker, rung) = bell();
    let await_room = |sent| loop {
        match producer.poll_room(sent, &waker) {
            Some(size) => break size,
            None => rung.recv_timeout(TIMEOUT).unwrap(),
        }
    };
    for limit in [100, 200] {
        consumer.0.set_window(0, Window { limit, buffer_size: 25 });
        assert_eq!(await_room(limit - 1), 25);
        assert_eq!(producer.poll_room(limit, &waker), None);
    }
    drop(consumer);
    assert!(await_room(1 << 60) >= SEGMENT_SIZE);
}

#[test]
fn only_a_peer_with_the_secret_is_admitted() {
    let (mut near, mut far, secret) = (Link::default(), Link::default(), Secret::random().unwrap());
    let (producer, mut consumer) = (Producer::new(&mut near, 1), Consumer::new(&mut far));
    let (_far, port) = listen(secret, far);
    let call = || std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
    let is_hung_up_on = |mut stream: std::net::TcpStream| {
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        stream.read(&mut [0]).map_or_else(|e| e.kind() != io::ErrorKind::WouldBlock, |len| len == 0)
    };
    let (oldest, _silent, mut guess) = (call(), call(), secret.0);
    guess[31] ^= 1;
    for _ in 1..CALLERS {
        let mut wrong = call();
        wrong.write_all(&[&guess[..], &[0; 4], &Message::EndOfData.encode(0)].concat()).unwrap();
        assert!(is_hung_up_on(wrong));
    }
    assert!(is_hung_up_on(oldest), "silent callers pile up");

    let _near = connect(secret, near, port);
    producer.send(b"real");
    assert_eq!(consumer.value(), b"real");
}

fn any_message(rng: &mut fastrand::Rng) -> Message {
    match rng.u8(..7) {
        0 => Message::Watermark(rng.i64(..)),
        1 => Message::Barrier(Barrier {
            id: rng.u64(..),
            snapshot: rng.bool(),
            last: rng.bool(),
            savepoint: rng.bool(),
            swap: rng.bool().then(|| rng.u32(1..)),
        }),
        2 => [Message::EndOfData, Message::Credit][rng.usize(..2)],
        3 => Message::Window(Window { limit: rng.u64(..), buffer_size: rng.u32(..) }),
        _ => Message::Buffer { len: rng.usize(..) >> rng.u32(..usize::BITS), flushed: rng.bool() },
    }
}

#[test]
fn a_header_decodes_to_what_was_encoded_and_nothing_else_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let (channel, message) = (rng.u32(..) as usize, any_message(&mut rng));
        let mut header = message.encode(channel);
        assert_eq!(Message::decode(header), Some((channel, message)));
        header[rng.usize(..16)] = rng.u8(..);
        assert!(Message::decode(header).is_none_or(|(to, found)| found.encode(to) == header));
    }
}

/// What a link with one channel makes of `bytes`: the buffers that it passes on, and how it ends.
fn take_in(bytes: &[u8]) -> (Vec<Vec<u8>>, io::Error) {
    let mut link = Link::default();
    let mut consumer = Consumer::new(&mut link);
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let error = runtime.block_on(link.run(bytes, tokio::io::sink()));
    let items = std::iter::from_fn(|| consumer.0.poll_next());
    let buffers = items.filter_map(|arrival| match arrival.item {
        BufferOrEvent::Buffer(buffer) => Some(buffer.segment.bytes.clone()),
        _ => None,
    });
    (buffers.collect(), error)
}

fn buffer(value: &[u8]) -> Vec<u8> {
    let mut frame = Vec::new();
    Parts::record(value).write(&mut frame);
    [&Message::Buffer { len: frame.len(), flushed: false }.encode(0)[..], &frame].concat()
}

#[test]
fn a_buffer_without_a_credit_ends_the_link() {
    let (buffers, error) = take_in(&buffer(b"x").repeat(CREDITS + 1));
    assert_eq!(
        (buffers.len(), &*error.to_string()),
        (CREDITS, "it sent a buffer without a credit")
    );
}

#[test]
fn any_bytes_end_in_an_error_and_only_whole_frames_get_through() {
    let (mut rng, mut passed, mut refused) = (fastrand::Rng::with_seed(2), 0, 0);
    for _ in 0..2000 {
        let mut bytes = Vec::new();
        for _ in 0..rng.usize(1..12) {
            match rng.bool() {
                true => bytes.extend(buffer(&vec![rng.u8(..); rng.usize(..40)])),
                false => bytes.extend(any_message(&mut rng).encode(rng.usize(..9) / 8)),
            }
        }
        for _ in 0..rng.usize(..3) {
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
        }
        let (buffers, error) = take_in(&bytes);
        for buffer in &buffers {
            let whole: usize = Frames::new(buffer).map(|frame| frame.bytes().len()).sum();
            assert_eq!(whole, buffer.len());
        }
        passed += buffers.len();
        refused += usize::from(error.kind() == io::ErrorKind::InvalidData);
    }
    assert!(passed > 500 && refused > 500, "{passed} passed, and {refused} were refused");
}
