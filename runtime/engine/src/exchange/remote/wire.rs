//! What two processes send each other: headers of one size, and after some of them a buffer.
//! Both ends are the same binary, so this is no interface.

use bytes::{Buf, BufMut};

use crate::exchange::channel::{Barrier, Window};

/// A kind, a channel, a value, and a barrier's swap or a window's buffer size.
pub type Header = [u8; 20];

/// What a header says of its channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// So many bytes of frames follow.
    Buffer {
        len: usize,
        flushed: bool,
    },
    Watermark(i64),
    Barrier(Barrier),
    EndOfData,
    /// From the receiver: it has one more free buffer.
    Credit,
    /// From the receiver: what the channel's producer may send.
    Window(Window),
}

impl Message {
    pub fn encode(self, channel: usize) -> Header {
        let (kind, value) = match self {
            Message::Credit => (1, 0),
            Message::EndOfData => (2, 0),
            Message::Watermark(time) => (3, time as u64),
            Message::Buffer { len, flushed } => (4 + u32::from(flushed), len as u64),
            Message::Window(window) => (6, window.limit),
            Message::Barrier(Barrier { id, snapshot, last, savepoint, .. }) => {
                (8 + u32::from(snapshot) + 2 * u32::from(last) + 4 * u32::from(savepoint), id)
            }
        };
        let extra = match self {
            Message::Barrier(barrier) => barrier.swap.unwrap_or(0),
            Message::Window(window) => window.buffer_size,
            _ => 0,
        };
        let mut header = Header::default();
        let mut out = &mut header[..];
        out.put_u32_le(kind);
        out.put_u32_le(channel as u32);
        out.put_u64_le(value);
        out.put_u32_le(extra);
        header
    }

    /// The channel and the message, if these are bytes that `encode` gives.
    pub fn decode(header: Header) -> Option<(usize, Message)> {
        let mut rest = &header[..];
        let (kind, channel, value) = (rest.get_u32_le(), rest.get_u32_le(), rest.get_u64_le());
        let extra = rest.get_u32_le();
        let message = match (kind, value) {
            (8..16, id) => {
                let swap = Some(extra).filter(|id| *id != 0);
                Message::Barrier(Barrier {
                    id,
                    snapshot: kind & 1 != 0,
                    last: kind & 2 != 0,
                    savepoint: kind & 4 != 0,
                    swap,
                })
            }
            (6, limit) => Message::Window(Window { limit, buffer_size: extra }),
            _ if extra != 0 => return None,
            (1, 0) => Message::Credit,
            (2, 0) => Message::EndOfData,
            (3, time) => Message::Watermark(time as i64),
            (4 | 5, len) => Message::Buffer { len: len.try_into().ok()?, flushed: kind == 5 },
            _ => return None,
        };
        Some((channel as usize, message))
    }
}
