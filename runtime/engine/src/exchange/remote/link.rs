//! All channels between this process and one other, over one connection.
//!
//! A buffer is sent only against a credit, which is a free buffer of that channel at the receiver.
//! So the receiver never stops reading, and a stalled channel holds up no other. Windows only
//! pass through, from the consumer to the producer.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Notify;
use wasmill_abi::Frames;

use super::wire::{Header, Message};
use crate::exchange::channel::{
    BufferOrEvent, LocalInputChannel, ReadyChannels, ResultSubpartition, Window,
};
use crate::exchange::pool::{BufferPool, NetworkBuffer, SEGMENT_SIZE};

/// How many buffers a channel has at its receiver.
pub(super) const CREDITS: usize = 8;

/// What the sending half has to attend to, beside channels with something new.
#[derive(Default)]
struct Agenda {
    changed: Notify,
    /// An outgoing channel for each credit that has come.
    credited: Mutex<Vec<usize>>,
    /// An incoming channel for each buffer that its task has read.
    freed: Mutex<Vec<usize>>,
    /// The windows that have come, each with its outgoing channel.
    granted: Mutex<Vec<(usize, Window)>>,
    /// The incoming channels whose task has changed their window.
    resized: Mutex<Vec<usize>>,
}

impl Wake for Agenda {
    fn wake(self: Arc<Self>) {
        self.changed.notify_one();
    }
}

/// Turns each buffer that returns to a channel's pool into a credit.
struct Creditor(usize, Arc<Agenda>);

impl Wake for Creditor {
    fn wake(self: Arc<Self>) {
        self.1.freed.lock().push(self.0);
        self.1.changed.notify_one();
    }
}

/// Has an incoming channel's window sent when it changes.
struct WindowWatcher(usize, Arc<Agenda>);

impl Wake for WindowWatcher {
    fn wake(self: Arc<Self>) {
        self.1.resized.lock().push(self.0);
        self.1.changed.notify_one();
    }
}

/// Reads a subpartition of a task in another process, into the queue that a gate reads.
struct RemoteInputChannel {
    queue: Arc<ResultSubpartition>,
    pool: Arc<BufferPool>,
    has_ended: bool,
}

/// A subpartition whose consumer is in another process.
struct Outgoing {
    channel: LocalInputChannel,
    /// A buffer that waits for a credit.
    held: Option<BufferOrEvent>,
    /// The buffers that have used a credit. They return to the producer's pool when it comes back,
    /// so that no more is on its way than in one process, and barriers queue no longer.
    unread: VecDeque<Arc<NetworkBuffer>>,
}

type Batch = Vec<(Header, Option<Arc<NetworkBuffer>>)>;

/// Both ends must add their channels in the same order, which gives them their numbers.
pub struct Link {
    agenda: Arc<Agenda>,
    ready: Arc<ReadyChannels>,
    outgoing: Vec<Outgoing>,
    incoming: Vec<RemoteInputChannel>,
    /// For each of those, its queue and its [`WindowWatcher`].
    watched: Vec<(Arc<ResultSubpartition>, Waker)>,
}

impl Default for Link {
    fn default() -> Self {
        let agenda = Arc::<Agenda>::default();
        let ready = ReadyChannels::new(Waker::from(agenda.clone()));
        Link { agenda, ready, outgoing: Vec::new(), incoming: Vec::new(), watched: Vec::new() }
    }
}

impl Link {
    /// A channel to the peer, as its producer sees it.
    pub fn add_outgoing(&mut self) -> Arc<ResultSubpartition> {
        let channel = LocalInputChannel::new(self.ready.clone(), self.outgoing.len());
        let subpartition = channel.subpartition();
        self.outgoing.push(Outgoing { channel, held: None, unread: VecDeque::new() });
        subpartition
    }

    /// A channel from the peer, into a gate's `queue`.
    pub fn add_incoming(&mut self, queue: Arc<ResultSubpartition>) {
        let creditor = Arc::new(Creditor(self.incoming.len(), self.agenda.clone()));
        let pool = BufferPool::watched(CREDITS, creditor.into());
        let watcher = Arc::new(WindowWatcher(self.incoming.len(), self.agenda.clone())).into();
        queue.watch_window(&watcher);
        self.watched.push((queue.clone(), watcher));
        self.incoming.push(RemoteInputChannel { queue, pool, has_ended: false });
    }

    /// Carries the channels until the connection fails.
    pub(super) async fn run(
        &mut self,
        reader: impl AsyncRead + Unpin,
        writer: impl AsyncWrite + Unpin,
    ) -> io::Error {
        let Err(error) = tokio::select! {
            result = receive(reader, &mut self.incoming, &self.agenda) => result,
            result = send(writer, &mut self.outgoing, &self.watched, &self.ready, &self.agenda) => result,
        };
        error
    }
}

fn malformed(what: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("it sent {what}"))
}

async fn receive(
    reader: impl AsyncRead + Unpin,
    channels: &mut [RemoteInputChannel],
    agenda: &Agenda,
) -> io::Result<Infallible> {
    let mut reader = BufReader::with_capacity(4 * SEGMENT_SIZE, reader);
    loop {
        let mut header = Header::default();
        reader.read_exact(&mut header).await?;
        let (index, message) = Message::decode(header).ok_or_else(|| malformed("a bad header"))?;
        let (item, channel) = match (message, channels.get_mut(index)) {
            (Message::Credit, _) => {
                agenda.credited.lock().push(index);
                agenda.changed.notify_one();
                continue;
            }
            (Message::Window(window), _) => {
                agenda.granted.lock().push((index, window));
                agenda.changed.notify_one();
                continue;
            }
            (_, None) => return Err(malformed("on a channel that there is not")),
            (Message::Buffer { len, flushed }, Some(channel)) => {
                (BufferOrEvent::Buffer(channel.read(&mut reader, len, flushed).await?), channel)
            }
            (Message::Watermark(time), Some(channel)) => (BufferOrEvent::Watermark(time), channel),
            (Message::Barrier(barrier), Some(channel)) => {
                (BufferOrEvent::Barrier(barrier), channel)
            }
            (Message::EndOfData, Some(channel)) => {
                if std::mem::replace(&mut channel.has_ended, true) {
                    return Err(malformed("the end of a channel twice"));
                }
                (BufferOrEvent::EndOfData, channel)
            }
        };
        channel.queue.add(item);
    }
}

impl RemoteInputChannel {
    async fn read(
        &self,
        reader: &mut BufReader<impl AsyncRead + Unpin>,
        len: usize,
        flushed: bool,
    ) -> io::Result<NetworkBuffer> {
        // An oversized segment grows as its bytes come, and not on the word of a header.
        let segment = self.pool.request(len.min(2 * SEGMENT_SIZE));
        let mut segment = segment.ok_or_else(|| malformed("a buffer without a credit"))?;
        while segment.bytes.len() < len {
            let come = reader.fill_buf().await?;
            let taken = come.len().min(len - segment.bytes.len());
            if taken == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            segment.bytes.extend_from_slice(&come[..taken]);
            reader.consume(taken);
        }
        // An operator would never get past a frame that is cut short.
        let mut frames = Frames::new(&segment.bytes);
        let has_control = frames.by_ref().fold(false, |any, frame| any | !frame.is_record());
        if !frames.rest().is_empty() {
            return Err(malformed("a frame that is cut short"));
        }
        Ok(NetworkBuffer { segment, has_control, flushed })
    }
}

async fn send(
    mut writer: impl AsyncWrite + Unpin,
    channels: &mut [Outgoing],
    watched: &[(Arc<ResultSubpartition>, Waker)],
    ready: &ReadyChannels,
    agenda: &Agenda,
) -> io::Result<Infallible> {
    loop {
        agenda.changed.notified().await;
        let credit = |channel| (Message::Credit.encode(channel), None);
        let mut batch: Batch = agenda.freed.lock().drain(..).map(credit).collect();
        let resized = std::mem::take(&mut *agenda.resized.lock());
        for index in resized {
            let (queue, watcher) = &watched[index];
            batch.push((Message::Window(queue.watch_window(watcher)).encode(index), None));
        }
        for (index, window) in agenda.granted.lock().drain(..) {
            let outgoing =
                channels.get(index).ok_or_else(|| malformed("a window for no channel"))?;
            outgoing.channel.set_window(window);
        }
        let mut due = std::mem::take(&mut *agenda.credited.lock());
        for &index in &due {
            let read = channels.get_mut(index).and_then(|channel| channel.unread.pop_front());
            read.ok_or_else(|| malformed("a credit that was not due"))?;
        }
        due.extend(ready.lock().drain(..));
        due.into_iter().for_each(|index| channels[index].take(index, &mut batch));
        write(&mut writer, &batch).await?;
    }
}

impl Outgoing {
    /// Takes all that its credits allow. Events cost none, and keep their place among the buffers.
    fn take(&mut self, index: usize, batch: &mut Batch) {
        while let Some(item) = self.held.take().or_else(|| Some(self.channel.next()?.0)) {
            let (message, buffer) = match item {
                BufferOrEvent::Buffer(_) if self.unread.len() == CREDITS => {
                    self.held = Some(item);
                    return;
                }
                BufferOrEvent::Buffer(buffer) => {
                    let (len, flushed) = (buffer.segment.bytes.len(), buffer.flushed);
                    self.unread.push_back(Arc::new(buffer));
                    (Message::Buffer { len, flushed }, self.unread.back().cloned())
                }
                BufferOrEvent::Watermark(time) => (Message::Watermark(time), None),
                BufferOrEvent::Barrier(barrier) => (Message::Barrier(barrier), None),
                BufferOrEvent::EndOfData => (Message::EndOfData, None),
            };
            batch.push((message.encode(index), buffer));
        }
    }
}

/// Writes the buffers from where they are, in as few calls as the socket allows.
async fn write(writer: &mut (impl AsyncWrite + Unpin), batch: &Batch) -> io::Result<()> {
    let mut slices = Vec::new();
    for (header, buffer) in batch {
        slices.push(IoSlice::new(header));
        slices.extend(buffer.iter().map(|buffer| IoSlice::new(&buffer.segment.bytes)));
    }
    let mut rest = &mut slices[..];
    while !rest.is_empty() {
        match writer.write_vectored(rest).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => IoSlice::advance_slices(&mut rest, written),
        }
    }
    Ok(())
}
