//! Undoes gzip, xz, zstd or bzip2, if the input has one of them, a bounded piece at a time.

use zstd_safe::{DCtx, InBuffer, OutBuffer};

const PIECE: usize = 64 << 10;
const GZIP_WINDOW_BITS: u8 = 15;
/// What `xz -9` needs is 65 MiB. zstd has a limit of its own, of 128 MiB.
const XZ_MAX_MEMORY: u64 = 256 << 20;

/// A way to compress a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
    Bzip2,
}

/// What the first bytes of an input say of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    Plain,
    Compressed(Compression),
    TooShort,
}

impl Signature {
    /// So many bytes always tell.
    pub const LEN: usize = 10;

    pub fn of(head: &[u8]) -> Signature {
        // `#` is a digit. bzip2 begins with letters, so its first block's number is checked too.
        const MAGIC: [(&[u8], Compression); 6] = [
            (b"\x1f\x8b", Compression::Gzip),
            (b"\xfd7zXZ\0", Compression::Xz),
            (b"\x28\xb5\x2f\xfd", Compression::Zstd),
            (b"P*M\x18", Compression::Zstd),
            (b"BZh#1AY&SY", Compression::Bzip2),
            (b"BZh#\x17\x72\x45\x38\x50\x90", Compression::Bzip2),
        ];
        let agree = |(wanted, byte): (&u8, &u8)| match wanted {
            b'#' => byte.is_ascii_digit(),
            _ => wanted == byte,
        };
        match MAGIC.iter().find(|(magic, _)| magic.iter().zip(head).all(agree)) {
            Some((magic, _)) if head.len() < magic.len() => Signature::TooShort,
            Some((_, compression)) => Signature::Compressed(*compression),
            None => Signature::Plain,
        }
    }
}

impl Compression {
    /// The endings that compressed files have, in small letters.
    pub const ENDINGS: [&str; 5] = [".gz", ".xz", ".zst", ".zstd", ".bz2"];

    fn name(self) -> &'static str {
        match self {
            Compression::Gzip => "gzip",
            Compression::Xz => "xz",
            Compression::Zstd => "zstd",
            Compression::Bzip2 => "bzip2",
        }
    }
}

/// The decoder of one member. A file may have several, one after another.
enum Member {
    Gzip(flate2::Decompress),
    Xz(liblzma::stream::Stream),
    Zstd(DCtx<'static>),
    Bzip2(bzip2::Decompress),
}

const DAMAGED: &str = "is damaged";
const TOO_LARGE: &str = "needs too much memory to be read; unpack it";

impl Member {
    fn new(compression: Compression) -> Option<Self> {
        Some(match compression {
            Compression::Gzip => Member::Gzip(flate2::Decompress::new_gzip(GZIP_WINDOW_BITS)),
            Compression::Xz => {
                Member::Xz(liblzma::stream::Stream::new_stream_decoder(XZ_MAX_MEMORY, 0).ok()?)
            }
            Compression::Zstd => Member::Zstd(DCtx::try_create()?),
            Compression::Bzip2 => Member::Bzip2(bzip2::Decompress::new(false)),
        })
    }

    /// Fills the spare capacity of `piece`. Returns how much of `input` that took, and whether the
    /// member has ended.
    fn decode(&mut self, input: &[u8], piece: &mut Vec<u8>) -> Result<(u64, bool), &'static str> {
        match self {
            Member::Gzip(gzip) => {
                let before = gzip.total_in();
                let status = gzip.decompress_vec(input, piece, flate2::FlushDecompress::None);
                let has_ended = status.or(Err(DAMAGED))? == flate2::Status::StreamEnd;
                Ok((gzip.total_in() - before, has_ended))
            }
            Member::Xz(xz) => {
                use liblzma::stream::{Action, Error, Status};
                let before = xz.total_in();
                match xz.process_vec(input, piece, Action::Run) {
                    Ok(status) => Ok((xz.total_in() - before, status == Status::StreamEnd)),
                    Err(Error::MemLimit) => Err(TOO_LARGE),
                    Err(_) => Err(DAMAGED),
                }
            }
            Member::Zstd(zstd) => {
                let mut input = InBuffer::around(input);
                match zstd.decompress_stream(&mut OutBuffer::around(piece), &mut input) {
                    Ok(wanted) => Ok((input.pos() as u64, wanted == 0)),
                    Err(code) if zstd_safe::get_error_name(code).contains("memory") => {
                        Err(TOO_LARGE)
                    }
                    Err(_) => Err(DAMAGED),
                }
            }
            Member::Bzip2(bzip2) => {
                let before = bzip2.total_in();
                let status = bzip2.decompress_vec(input, piece);
                let has_ended = status.or(Err(DAMAGED))? == bzip2::Status::StreamEnd;
                Ok((bzip2.total_in() - before, has_ended))
            }
        }
    }
}

enum State {
    Unknown,
    Plain,
    InMember(Compression, Member),
    BetweenMembers(Compression),
    Broken(Compression, &'static str),
}

pub struct Decompressor {
    state: State,
    input: Vec<u8>,
    taken: usize,
    /// Whether the member has given all that its input holds. zstd fails if it is asked often then.
    is_starved: bool,
}

impl Decompressor {
    /// Only input that is read `from_start` can be compressed.
    pub fn new(from_start: bool) -> Self {
        let state = if from_start { State::Unknown } else { State::Plain };
        Decompressor { state, input: Vec::new(), taken: 0, is_starved: false }
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
        self.is_starved &= bytes.is_empty();
        self.input.drain(..std::mem::take(&mut self.taken));
        if self.input.is_empty() { self.input = bytes } else { self.input.extend(bytes) }
    }

    pub fn trim(&mut self) {
        self.input.drain(..std::mem::take(&mut self.taken));
        self.input.shrink_to_fit();
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.state, State::Plain)
    }

    pub fn is_compressed(&self) -> bool {
        !matches!(self.state, State::Plain | State::Unknown)
    }

    /// Whether the data that it has decoded is whole, if no more comes.
    pub fn is_between_members(&self) -> bool {
        matches!(self.state, State::BetweenMembers(_))
    }

    /// Why the data cannot be read beyond what [`Decompressor::next`] has given.
    pub fn damage(&self) -> Option<String> {
        let State::Broken(compression, why) = self.state else { return None };
        Some(format!("its {} data {why}", compression.name()))
    }

    /// The next piece, which may be empty, or `None` if that takes more input.
    pub fn next(&mut self, ended: bool) -> Option<Vec<u8>> {
        let rest = &self.input[self.taken..];
        match &mut self.state {
            State::Unknown => match Signature::of(rest) {
                Signature::Compressed(how) => self.state = State::BetweenMembers(how),
                Signature::TooShort if !ended => return None,
                _ => self.state = State::Plain,
            },
            State::Plain => {
                return Some(std::mem::take(&mut self.input)).filter(|bytes| !bytes.is_empty());
            }
            &mut State::BetweenMembers(how) => {
                // Tapes and some archivers pad with zeros.
                self.taken += rest.iter().take_while(|byte| **byte == 0).count();
                self.input.get(self.taken)?;
                self.state = match Member::new(how) {
                    Some(member) => State::InMember(how, member),
                    None => State::Broken(how, TOO_LARGE),
                };
            }
            State::InMember(how, _) if self.is_starved => {
                self.state = ended.then_some(State::Broken(*how, "is cut short"))?;
            }
            State::InMember(how, member) => {
                let mut piece = Vec::with_capacity(PIECE);
                match member.decode(rest, &mut piece) {
                    Ok((taken, has_ended)) => {
                        self.taken += taken as usize;
                        if has_ended {
                            self.state = State::BetweenMembers(*how);
                        } else {
                            self.is_starved = taken == 0 && piece.is_empty();
                        }
                    }
                    Err(why) => self.state = State::Broken(*how, why),
                }
                return Some(piece);
            }
            State::Broken(..) => return None,
        }
        Some(Vec::new())
    }
}
