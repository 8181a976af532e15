//! Follows a JSON value that wraps the records, as `{"count": 2, "rows": [...]}` does, a byte at a
//! time. It holds only the path to the place that it is at.

use wasmill_engine::value::unquote;

/// Names are kept up to this length, and paths up to this depth.
const MAX_NAME: usize = 1024;
const MAX_DEPTH: usize = 64;

pub const HINT: &str = "; if an object wraps the records, set `records` to their member";

/// An object or an array that is open, and which of its parts is being read.
enum Level {
    /// The JSON text of the last name, and whether its colon has come.
    Object {
        name: Vec<u8>,
        is_in_value: bool,
    },
    Array {
        index: usize,
    },
}

impl Level {
    /// As a JSON Pointer spells it.
    fn segment(&self) -> String {
        match self {
            Level::Object { name, .. } => {
                String::from_utf8_lossy(&unquote(name).unwrap_or_default())
                    .replace('~', "~0")
                    .replace('/', "~1")
            }
            Level::Array { index } => index.to_string(),
        }
    }
}

#[derive(Default)]
pub struct Wrapper {
    levels: Vec<Level>,
    /// How many more are open, beyond [`MAX_DEPTH`].
    deeper: u64,
    in_string: bool,
    escaped: bool,
    /// Whether the next token begins a member's value or an element.
    awaits_value: bool,
}

impl Wrapper {
    pub fn is_open(&self) -> bool {
        !self.levels.is_empty()
    }

    /// Whether `byte`, if it is taken next, begins a value inside the wrapper.
    pub fn begins_value(&self, byte: u8) -> bool {
        self.awaits_value && self.deeper == 0 && !byte.is_ascii_whitespace() && byte != b']'
    }

    /// Whether `pointer` leads to the value that begins here.
    pub fn is_at(&self, pointer: &[String]) -> bool {
        self.levels.len() == pointer.len()
            && self.levels.iter().zip(pointer).all(|(level, segment)| level.segment() == *segment)
    }

    fn pointer(&self) -> String {
        self.levels.iter().flat_map(|level| ["/".into(), level.segment()]).collect()
    }

    /// Says that the value which begins here has been read by other means.
    pub fn pass_value(&mut self) {
        self.awaits_value = false;
    }

    pub fn take(&mut self, byte: u8) {
        if !self.in_string && byte.is_ascii_whitespace() {
            return;
        }
        self.awaits_value = false;
        if self.in_string || byte == b'"' {
            self.take_in_string(byte);
            return;
        }
        let is_deep = self.levels.len() == MAX_DEPTH;
        match (byte, self.levels.last_mut()) {
            (b'{' | b'[', _) if is_deep => self.deeper += 1,
            (b'}' | b']', _) if self.deeper > 0 => self.deeper -= 1,
            _ if self.deeper > 0 => {}
            (b'{', _) => self.levels.push(Level::Object { name: Vec::new(), is_in_value: false }),
            (b'[', _) => {
                self.levels.push(Level::Array { index: 0 });
                self.awaits_value = true;
            }
            (b'}' | b']', _) => drop(self.levels.pop()),
            (b':', Some(Level::Object { is_in_value, .. })) => {
                *is_in_value = true;
                self.awaits_value = true;
            }
            (b',', Some(Level::Object { name, is_in_value })) => {
                name.clear();
                *is_in_value = false;
            }
            (b',', Some(Level::Array { index })) => {
                *index += 1;
                self.awaits_value = true;
            }
            _ => {}
        }
    }

    fn take_in_string(&mut self, byte: u8) {
        if let Some(Level::Object { name, is_in_value: false }) = self.levels.last_mut()
            && name.len() < MAX_NAME
        {
            name.push(byte);
        }
        self.in_string ^= byte == b'"' && !self.escaped;
        self.escaped = byte == b'\\' && !self.escaped;
    }
}

/// What to add to the failure of an input's first value, which begins with `json`, if that is an
/// object with an array of objects in it.
#[cold]
pub fn hint(json: &[u8]) -> Option<String> {
    let (mut wrapper, json) = (Wrapper::default(), json.trim_ascii_start());
    json.strip_prefix(b"{")?;
    for (at, &byte) in json.iter().enumerate() {
        if byte == b'[' && wrapper.begins_value(byte) {
            let first = json[at + 1..].trim_ascii_start().first();
            if first.is_none_or(|first| *first == b'{') {
                let pointer = wrapper.pointer();
                return Some(format!("{HINT}, as in `records = {pointer:?}`"));
            }
        }
        wrapper.take(byte);
    }
    None
}
