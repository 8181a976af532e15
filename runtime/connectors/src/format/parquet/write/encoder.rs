//! Stages each record as a JSON object, after four bytes of length, if it fits the schema.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wasmill_abi::{Frame, ValueType, append};
use wasmill_engine::value::{eight_bytes, members, unquote, write_text};
use wasmill_sandbox::as_utf8;

use super::misfit::{Misfit, Outcome};
use super::shape::{Admission, MAX_LEAVES, Struct, find};
use super::unseen::UnseenNames;
use crate::format::parquet::spelling;
use crate::format::parquet::types::{Scalar, Type, Unit};
use crate::sink::rolling::RowEncoder;

const VERSION: u8 = 1;
const WINDOW_BOUND: Scalar = Scalar::Timestamp { unit: Unit::Millis, is_utc: true };

/// The schema of all of a sink's subtasks, so that their files agree. A checkpoint holds this.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// How often it has changed.
    pub revision: u64,
    /// The job file's `schema` or `types`.
    pub declared: Vec<(String, Type)>,
    pub columns: Struct,
    pub unseen: UnseenNames,
}

impl Schema {
    pub fn load(state: &[u8]) -> Result<Self, String> {
        match state {
            [VERSION, rest @ ..] => {
                postcard::from_bytes(rest).or(Err("its schema is damaged".into()))
            }
            _ => Err("its schema is of a later release".into()),
        }
    }

    /// Keeps later files to the types of the next. A reader of several files may take the first
    /// one's types for all, and round to fit those.
    pub fn freeze(&mut self) {
        self.columns.freeze();
        self.revision += 1;
    }

    fn save(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![VERSION]).expect("it has only plain data")
    }
}

pub struct Encoder {
    pub shared: Arc<Mutex<Schema>>,
    /// A copy from when it last needed that wider. What fits this fits the shared one.
    pub own: Struct,
    pub envelope: bool,
    pub has_many_files: bool,
    /// Whether the schema may have unseen names.
    pub is_looking: bool,
    /// How many subtasks have not finished.
    pub running: Arc<AtomicUsize>,
}

impl Encoder {
    /// Appends the record's members, each with a comma before it.
    fn flatten(&self, record: Frame<'_>, value_type: ValueType, out: &mut Vec<u8>) {
        let mut taken = [None; 3];
        let wants = |name: &str| {
            self.envelope
                && (!self.own.is_closed || find(&self.own.members, name.as_bytes(), 0).is_some())
        };
        if let Some(key) = record.key().filter(|_| wants("key")) {
            write_name(taken[0].insert("key"), out);
            spelling::bytes(as_utf8(key).map_or(Scalar::Binary, |_| Scalar::Text), key, out);
        }
        if let Some(window) = record.attrs().window() {
            for (at, name, time) in
                [(1, "window_start", window.start), (2, "window_end", window.end)]
            {
                if wants(name) {
                    write_name(taken[at].insert(name), out);
                    spelling::integer(WINDOW_BOUND, time, out);
                }
            }
        }
        let Some(value) = record.value() else { return };
        match (value_type, value.trim_ascii()) {
            (ValueType::Json, b"null") => {}
            (ValueType::Json, [b'{', inside @ .., b'}']) if taken == [None; 3] => {
                out.extend((!inside.trim_ascii().is_empty()).then_some(b','));
                append(out, inside);
            }
            (ValueType::Json, object @ [b'{', ..]) => {
                for (name, value) in members(object) {
                    let plain = unquote(name).unwrap_or_default();
                    let clashes = taken.iter().flatten().any(|it| *it.as_bytes() == *plain);
                    append(out, if clashes { b",\"value." } else { b",\"" });
                    append(out, &name[1..]);
                    out.push(b':');
                    append(out, value);
                }
            }
            (_, json) => {
                write_name("value", out);
                match value_type {
                    ValueType::Json => append(out, json),
                    ValueType::I64 => write_text(value_type, value, out),
                    ValueType::F64 => spelling::double(f64::from_le_bytes(eight_bytes(value)), out),
                    ValueType::Text => spelling::bytes(Scalar::Text, value, out),
                    ValueType::Bytes => spelling::bytes(Scalar::Binary, value, out),
                }
            }
        }
    }

    fn check_names(&self, has_had_all: bool) -> Result<(), String> {
        let shared = self.shared.lock();
        shared.unseen.check(has_had_all, shared.columns.names())
    }

    /// Widens the shared schema for `row`, or leaves it as it is.
    #[cold]
    fn widen(&mut self, row: &[u8], value_type: ValueType) -> Outcome {
        let mut shared = self.shared.lock();
        let mut columns = shared.columns.clone();
        let of_value = match value_type {
            ValueType::F64 => Some(Scalar::Double),
            ValueType::Bytes => Some(Scalar::Binary),
            _ => None,
        };
        let own = [("window_start", WINDOW_BOUND), ("window_end", WINDOW_BOUND)].into_iter();
        for (name, scalar) in own.chain(of_value.map(|scalar| ("value", scalar))) {
            if find(&columns.hints, name.as_bytes(), 0).is_none() {
                columns.hints.push((name.into(), Type::Scalar(scalar)));
            }
        }
        columns.admit(row, Admission { may_widen: true, depth: 0 })?;
        if columns.leaves() > MAX_LEAVES {
            return Err(Misfit::too_wide());
        }
        self.own.clone_from(&columns);
        shared.columns = columns;
        shared.revision += 1;
        Ok(())
    }
}

fn write_name(name: &str, out: &mut Vec<u8>) {
    for part in [",\"", name, "\":"] {
        append(out, part.as_bytes());
    }
}

impl RowEncoder for Encoder {
    fn encode(
        &mut self,
        record: Frame<'_>,
        value_type: ValueType,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let start = out.len() + size_of::<u32>();
        out.resize(start, 0);
        self.flatten(record, value_type, out);
        match out.get_mut(start) {
            Some(comma) => *comma = b'{',
            None => out.push(b'{'),
        }
        out.push(b'}');
        let (head, row) = out.split_at_mut(start);
        let len = u32::try_from(row.len()).or(Err("the row is larger than 4 GiB"))?;
        head[start - size_of::<u32>()..].copy_from_slice(&len.to_le_bytes());
        let outcome = match self.own.admit(row, Admission { may_widen: false, depth: 0 }) {
            Err(Misfit::TooNarrow) => self.widen(row, value_type),
            outcome => outcome,
        };
        if self.is_looking {
            let mut shared = self.shared.lock();
            shared.unseen.record(row);
            shared.revision += 1;
            self.is_looking = !shared.unseen.names.is_empty();
        }
        outcome.map_err(|misfit| misfit.to_string())
    }

    fn state(&mut self) -> Vec<u8> {
        self.shared.lock().save()
    }

    fn seal(&mut self) -> Vec<u8> {
        let mut shared = self.shared.lock();
        if self.has_many_files {
            shared.freeze();
        }
        shared.save()
    }

    fn check(&mut self) -> Result<(), String> {
        if self.is_looking { self.check_names(false) } else { Ok(()) }
    }

    fn finish(&mut self) -> Result<(), String> {
        self.check_names(self.running.fetch_sub(1, AcqRel) == 1)
    }
}

/// The objects in a chunk of staged rows.
pub fn staged_rows(mut chunk: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = chunk.split_first_chunk()?;
        let row;
        (row, chunk) = rest.split_at_checked(u32::from_le_bytes(*len) as usize)?;
        Some(row)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let state = b"\x01\x07\x01\x01a\x04DATE\x06\x01a\x01\x04DATE\x01b\x02\x02\x03\x02\0\x01\x01\0\0\
            \x01c\x03\x02\x01\x01\x04UUID\x01d\x04\x03INT\0\x01\x04BLOB\x01e\x05\x01\x01f\x02\0\0\0\x01\
            \x01h\x06\x03INT\x01\x01g\x06JSON[]\0\x01\x01a\x09";
        let schema = Schema::load(state).unwrap();
        assert_eq!((schema.revision, schema.declared.len(), schema.columns.hints.len()), (7, 1, 1));
        assert_eq!(
            Type::Struct(schema.columns.settle(false)).to_string(),
            r#"STRUCT("a" DATE, "b" DECIMAL(18, 2), "c" UUID[], "d" MAP(INTEGER, BLOB), "e" STRUCT("f" BOOLEAN), "h" INTEGER)"#
        );
        assert_eq!(schema.unseen, UnseenNames { names: vec!["a".into()], records: 9 });
        assert_eq!(Schema::load(&schema.save()), Ok(schema));
        assert!(Schema::load(&state[..30]).is_err() && Schema::load(b"\x02").is_err());
        assert!(staged_rows(b"\x02\0\0\0{}\x07\0\0\0{\"a\":1}").eq([&b"{}"[..], b"{\"a\":1}"]));
    }
}
