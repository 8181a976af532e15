//! Undoes gzip, if the input has it, a bounded piece at a time.

use flate2::{Decompress, FlushDecompress, Status};

const MAGIC: [u8; 2] = [0x1f, 0x8b];
const PIECE: usize = 64 << 10;
const WINDOW_BITS: u8 = 15;

enum State {
    Unknown,
    Plain,
    InMember(Decompress),
    BetweenMembers,
    Broken(&'static str),
}

pub struct Gunzip {
    state: State,
    input: Vec<u8>,
    taken: usize,
}

impl Gunzip {
    /// Only input that is read `from_start` can be gzip.
    pub fn new(from_start: bool) -> Self {
        let state = if from_start { State::Unknown } else { State::Plain };
        Gunzip { state, input: Vec::new(), taken: 0 }
    }

    pub fn push(&mut self, bytes: Vec<u8>) {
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

    /// Why the data cannot be read beyond what [`Gunzip::next`] has given.
    pub fn damage(&self) -> Option<&'static str> {
        if let State::Broken(why) = self.state { Some(why) } else { None }
    }

    /// The next piece, which may be empty, or `None` if that takes more input.
    pub fn next(&mut self, ended: bool) -> Option<Vec<u8>> {
        let rest = &self.input[self.taken..];
        match &mut self.state {
            State::Unknown if rest.starts_with(&MAGIC) => self.state = State::BetweenMembers,
            State::Unknown if MAGIC.starts_with(rest) && !ended => return None,
            State::Unknown => self.state = State::Plain,
            State::Plain => {
                return Some(std::mem::take(&mut self.input)).filter(|bytes| !bytes.is_empty());
            }
            State::BetweenMembers => {
                // Tapes and some archivers pad with zeros.
                self.taken += rest.iter().take_while(|byte| **byte == 0).count();
                self.input.get(self.taken)?;
                self.state = State::InMember(Decompress::new_gzip(WINDOW_BITS));
            }
            State::InMember(member) => {
                let (mut piece, before) = (vec![0; PIECE], (member.total_in(), member.total_out()));
                let status = member.decompress(rest, &mut piece, FlushDecompress::None);
                let taken = (member.total_in() - before.0) as usize;
                piece.truncate((member.total_out() - before.1) as usize);
                self.taken += taken;
                match status {
                    Ok(Status::StreamEnd) => self.state = State::BetweenMembers,
                    Err(_) => self.state = State::Broken("its gzip data is damaged"),
                    Ok(_) if taken > 0 || !piece.is_empty() => {}
                    Ok(_) if ended => self.state = State::Broken("its gzip data is cut short"),
                    Ok(_) => return None,
                }
                return Some(piece);
            }
            State::Broken(_) => return None,
        }
        Some(Vec::new())
    }
}
