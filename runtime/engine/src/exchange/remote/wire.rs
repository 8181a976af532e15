//! What two processes send each other: headers of one size, and after some of them a buffer.
//! Both ends are the same binary, so this is no interface.

use bytes::{Buf, BufMut};

use crate::exchange::Barrier;

/// A kind, a channel, a value, and a barrier's swap.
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
}

impl Message {
    pub fn encode(self, channel: usize) -> Header {
        let (kind, value) = match self {
            Message::Credit => (1, 0),
            Message::EndOfData => (2, 0),
            Message::Watermark(time) => (3, time as u64),
            Message::Buffer { len, flushed } => (4 + u32::from(flushed), len as u64),
            Message::Barrier(Barrier { id, snapshot, last, .. }) => {
                (8 + u32::from(snapshot) + 2 * u32::from(last), id)
            }
        };
        let swap = if let Message::Barrier(barrier) = self { barrier.swap } else { None };
        let mut header = Header::default();
        let mut out = &mut header[..];
        out.put_u32_le(kind);
        out.put_u32_le(channel as u32);
        out.put_u64_le(value);
        out.put_u32_le(swap.unwrap_or(0));
        header
    }

    /// The channel and the message, if these are bytes that `encode` gives.
    pub fn decode(header: Header) -> Option<(usize, Message)> {
        let mut rest = &header[..];
        let (kind, channel, value) = (rest.get_u32_le(), rest.get_u32_le(), rest.get_u64_le());
        let swap = Some(rest.get_u32_le()).filter(|id| *id != 0);
        let message = match (kind, value) {
            (8..12, id) => {
                Message::Barrier(Barrier { id, snapshot: kind & 1 != 0, last: kind & 2 != 0, swap })
            }
            _ if swap.is_some() => return None,
            (1, 0) => Message::Credit,
            (2, 0) => Message::EndOfData,
            (3, time) => Message::Watermark(time as i64),
            (4 | 5, len) => Message::Buffer { len: len.try_into().ok()?, flushed: kind == 5 },
            _ => return None,
        };
        Some((channel as usize, message))
    }
}
