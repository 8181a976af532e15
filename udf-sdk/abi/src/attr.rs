//! Attributes: tagged facts about a record, which a reader may skip.

/// The [`Window`] that a result belongs to.
pub const WINDOW: u8 = 1;
/// A [`Header`] with a value.
pub const HEADER: u8 = 2;
/// A [`Header`] whose value is null.
pub const NULL_HEADER: u8 = 3;
/// The [`Position`] that a source read the record at.
pub const POSITION: u8 = 4;
/// The key that the record had before a `key_by`.
pub const PREVIOUS_KEY: u8 = 5;
/// Which input of a union the record came by, as a u32.
pub const UNION_INPUT: u8 = 6;
/// In a migration, the name of the state that a value, an item or an entry belongs to.
pub const STATE_NAME: u8 = 7;

/// Appends one attribute to `out`.
#[inline]
pub fn write(out: &mut Vec<u8>, tag: u8, body: &[u8]) {
    write_pieces(out, tag, &[body]);
}

#[inline]
fn write_pieces(out: &mut Vec<u8>, tag: u8, pieces: &[&[u8]]) {
    out.push(tag);
    let len: usize = pieces.iter().map(|piece| piece.len()).sum();
    out.extend_from_slice(&(len as u32).to_le_bytes());
    for piece in pieces {
        crate::append(out, piece);
    }
}

/// A record's attributes, as (tag, body). It ends at the first that does not fit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attrs<'a> {
    rest: &'a [u8],
}

impl<'a> Attrs<'a> {
    /// Reads encoded attributes.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Attrs { rest: bytes }
    }

    /// The bytes not yet read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// The body of the first attribute with this tag.
    #[inline]
    pub fn get(mut self, tag: u8) -> Option<&'a [u8]> {
        self.find(|attr| attr.0 == tag).map(|attr| attr.1)
    }

    /// The window, if the record is the result of one.
    pub fn window(self) -> Option<Window> {
        let (start, rest) = self.get(WINDOW)?.split_first_chunk()?;
        let (end, firing) = rest.split_first_chunk()?;
        Some(Window {
            start: i64::from_le_bytes(*start),
            end: i64::from_le_bytes(*end),
            firing: u32::from_le_bytes(*firing.first_chunk()?),
        })
    }

    /// Where a source read the record.
    pub fn position(self) -> Option<Position> {
        let (origin, offset) = self.get(POSITION)?.split_first_chunk()?;
        let offset = u64::from_le_bytes(*offset.first_chunk()?);
        Some(Position { origin: u32::from_le_bytes(*origin), offset })
    }

    /// The headers, in order.
    pub fn headers(self) -> impl Iterator<Item = Header<'a>> {
        self.filter_map(|(tag, body)| Header::parse(tag, body))
    }
}

impl<'a> Iterator for Attrs<'a> {
    type Item = (u8, &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (&[tag, len @ ..], rest) = self.rest.split_first_chunk::<5>()?;
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes(len) as usize)?;
        self.rest = rest;
        Some((tag, body))
    }
}

/// The bounds of a window, in epoch milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    /// The first millisecond inside the window.
    pub start: i64,
    /// The first millisecond after the window.
    pub end: i64,
    /// How often this key's window has fired before. Late records make it fire again.
    pub firing: u32,
}

impl Window {
    /// Appends the attribute to `out`.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let (start, end) = (self.start.to_le_bytes(), self.end.to_le_bytes());
        write_pieces(out, WINDOW, &[&start, &end, &self.firing.to_le_bytes()]);
    }
}

/// A place in a source's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The host's number for the connection, or the piece of a file. It holds for one run of a job.
    pub origin: u32,
    /// The record's number in that origin.
    pub offset: u64,
}

impl Position {
    /// The encoded attribute. Sources write one for every record, so it needs no buffer.
    #[inline]
    pub fn encode(&self) -> [u8; 17] {
        let mut bytes = [0; 17];
        bytes[..2].copy_from_slice(&[POSITION, 12]);
        bytes[5..9].copy_from_slice(&self.origin.to_le_bytes());
        bytes[9..].copy_from_slice(&self.offset.to_le_bytes());
        bytes
    }
}

/// A named value beside the record, as Kafka has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    /// The name, which need not be unique.
    pub name: &'a [u8],
    /// The value, or `None` for null.
    pub value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// The header in an attribute, if it is one and is well formed.
    pub fn parse(tag: u8, body: &'a [u8]) -> Option<Self> {
        match tag {
            NULL_HEADER => Some(Header { name: body, value: None }),
            HEADER => {
                let (len, rest) = body.split_first_chunk()?;
                let (name, value) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
                Some(Header { name, value: Some(value) })
            }
            _ => None,
        }
    }

    /// Appends the attribute to `out`.
    pub fn write(&self, out: &mut Vec<u8>) {
        let len = (self.name.len() as u32).to_le_bytes();
        match self.value {
            Some(value) => write_pieces(out, HEADER, &[&len, self.name, value]),
            None => write(out, NULL_HEADER, self.name),
        }
    }
}
