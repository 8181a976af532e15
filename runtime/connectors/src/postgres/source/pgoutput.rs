//! Reads the messages of a replication stream, with version 1 of pgoutput's protocol inside.

use super::state::Lsn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cell<'a> {
    Null,
    /// A value that is stored out of line (TOAST), and that an update has not changed.
    Unchanged,
    Text(&'a [u8]),
}

/// The cells of a row, which are known to be whole.
#[derive(Clone, Copy)]
pub struct Tuple<'a> {
    rest: &'a [u8],
    /// Whether each cell begins with its kind, as in pgoutput and not in a query's answer.
    is_tagged: bool,
    pub len: usize,
}

impl<'a> Iterator for Tuple<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        self.len = self.len.checked_sub(1)?;
        let mut parser = Parser(self.rest);
        let cell = parser.cell(self.is_tagged);
        self.rest = parser.0;
        cell
    }
}

pub struct ColumnInfo {
    pub name: String,
    pub type_oid: u32,
    /// Whether it is in the replica identity, so that an old row has it.
    pub is_identity: bool,
}

pub enum Message<'a> {
    /// Every transaction that commits before this has been sent.
    Keepalive(Lsn),
    Begin {
        commit: Lsn,
        xid: u32,
    },
    Commit {
        end: Lsn,
    },
    Relation {
        oid: u32,
        columns: Vec<ColumnInfo>,
    },
    /// An insert has only `new`, and a delete only `old`.
    Row {
        op: Op,
        oid: u32,
        old: Option<Tuple<'a>>,
        new: Option<Tuple<'a>>,
    },
    Truncate(Vec<u32>),
    /// The name of a type, or the origin of a transaction.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Insert,
    Update,
    Delete,
}

/// Each method gives `None` for malformed input.
pub struct Parser<'a>(pub &'a [u8]);

impl<'a> Parser<'a> {
    /// The body of a `CopyData`.
    pub fn message(&mut self) -> Option<Message<'a>> {
        match self.u8()? {
            b'k' => return Some(Message::Keepalive(self.lsn()?)),
            // Two positions and a time come first.
            b'w' => self.bytes(24)?,
            _ => return None,
        };
        Some(match self.u8()? {
            b'B' => {
                let (commit, _time) = (self.lsn()?, self.bytes(8)?);
                Message::Begin { commit, xid: self.u32()? }
            }
            b'C' => {
                let _flags_and_commit = self.bytes(9)?;
                Message::Commit { end: self.lsn()? }
            }
            b'R' => self.relation()?,
            b'I' => self.row(Op::Insert)?,
            b'U' => self.row(Op::Update)?,
            b'D' => self.row(Op::Delete)?,
            b'T' => {
                let (count, _options) = (self.u32()?, self.u8()?);
                Message::Truncate((0..count).map(|_| self.u32()).collect::<Option<_>>()?)
            }
            b'Y' | b'O' => Message::Other,
            _ => return None,
        })
    }

    /// The body of a `DataRow`.
    pub fn data_row(&mut self) -> Option<Tuple<'a>> {
        self.tuple(false)
    }

    fn relation(&mut self) -> Option<Message<'a>> {
        let oid = self.u32()?;
        let (_schema, _name, _identity) = (self.string()?, self.string()?, self.u8()?);
        let columns = (0..self.u16()?).map(|_| {
            let (flags, name, type_oid) = (self.u8()?, self.string()?, self.u32()?);
            let _modifier = self.u32()?;
            Some(ColumnInfo { name, type_oid, is_identity: flags & 1 != 0 })
        });
        Some(Message::Relation { oid, columns: columns.collect::<Option<_>>()? })
    }

    fn row(&mut self, op: Op) -> Option<Message<'a>> {
        let (oid, kind, first) = (self.u32()?, self.u8()?, self.tuple(true)?);
        let (old, new) = match (op, kind) {
            (Op::Insert | Op::Update, b'N') => (None, Some(first)),
            (Op::Delete, b'K' | b'O') => (Some(first), None),
            (Op::Update, b'K' | b'O') if self.u8()? == b'N' => {
                (Some(first), Some(self.tuple(true)?))
            }
            _ => return None,
        };
        Some(Message::Row { op, oid, old, new })
    }

    fn tuple(&mut self, is_tagged: bool) -> Option<Tuple<'a>> {
        let (len, rest) = (usize::from(self.u16()?), self.0);
        for _ in 0..len {
            self.cell(is_tagged)?;
        }
        Some(Tuple { rest, is_tagged, len })
    }

    #[inline]
    fn cell(&mut self, is_tagged: bool) -> Option<Cell<'a>> {
        match if is_tagged { self.u8()? } else { b't' } {
            b'n' => Some(Cell::Null),
            b'u' => Some(Cell::Unchanged),
            b't' => match self.u32()? {
                u32::MAX => Some(Cell::Null),
                len => self.bytes(len as usize).map(Cell::Text),
            },
            _ => None,
        }
    }

    fn string(&mut self) -> Option<String> {
        let text = self.bytes(memchr::memchr(0, self.0)?)?;
        self.u8().map(|_| String::from_utf8_lossy(text).into_owned())
    }

    #[inline]
    fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    #[inline]
    fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_be_bytes)
    }

    fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    fn lsn(&mut self) -> Option<Lsn> {
        self.array().map(u64::from_be_bytes).map(Lsn)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(message: &[u8]) -> Vec<u8> {
        [b"w", &[0; 24][..], message].concat()
    }

    const UPDATE: &[u8] = b"U\0\0\0\x07K\0\x02t\0\0\0\x011nN\0\x02t\0\0\0\x012u";

    #[test]
    fn an_update_has_both_rows_and_no_part_of_it_is_a_message() {
        let bytes = framed(UPDATE);
        let Some(Message::Row { op: Op::Update, oid: 7, old, new }) = Parser(&bytes).message()
        else {
            panic!("it is an update");
        };
        assert_eq!(Vec::from_iter(old.unwrap()), [Cell::Text(b"1"), Cell::Null]);
        assert_eq!(Vec::from_iter(new.unwrap()), [Cell::Text(b"2"), Cell::Unchanged]);
        assert!((0..bytes.len()).all(|len| Parser(&bytes[..len]).message().is_none()));
    }

    #[test]
    fn a_row_of_damaged_bytes_has_all_its_cells_or_is_refused() {
        let mut rng = fastrand::Rng::with_seed(1);
        let seeds = [
            UPDATE,
            b"R\0\0\0\x07s\0t\0d\0\x01\x01a\0\0\0\0\x17\0\0\0\0",
            b"T\0\0\0\x01\0\0\0\0\x07",
        ];
        for _ in 0..20_000 {
            let mut message = rng.choice(seeds).unwrap().to_vec();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..message.len());
                message[at] =
                    if rng.bool() { rng.u8(..) } else { *rng.choice(b"\0\xffBCIDtnu").unwrap() };
            }
            if let Some(Message::Row { old, new, .. }) = Parser(&framed(&message)).message() {
                assert!(old.into_iter().chain(new).all(|tuple| tuple.count() == tuple.len));
            }
        }
    }
}
