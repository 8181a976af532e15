//! The Wasm runtime of arrow-udf. It has neither fuel nor epoch checks.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_schema::DataType::{Binary, Int64, Struct, Utf8};
use arrow_schema::Field;
use arrow_udf_runtime::wasm::Runtime;

use crate::Host;
use crate::turn::{Digest, Turn, Work};

pub fn open(module: &[u8]) -> Result<Runtime> {
    Runtime::new(module)
}

impl Host for Runtime {
    fn turn(&mut self, work: Work, batches: &[&[&str]]) -> Result<Turn> {
        let to_batch = |lines: &&[&str]| {
            let column: ArrayRef = match work {
                Work::Identity => Arc::new(BinaryArray::from_iter_values(*lines)),
                _ => Arc::new(StringArray::from_iter_values(*lines)),
            };
            RecordBatch::try_from_iter([("value", column)])
        };
        let inputs = batches.iter().map(to_batch).collect::<Result<Vec<_>, _>>()?;
        let calls = match work {
            Work::Identity => identity,
            Work::Split => split,
            Work::Parse => parse,
        };
        Turn::time(|digest| calls(self, &inputs, digest))
    }
}

fn identity(runtime: &Runtime, inputs: &[RecordBatch], digest: &mut Digest) -> Result<()> {
    let function = runtime.find_function("identity", vec![Binary], Binary)?;
    for input in inputs {
        let output = runtime.call(&function, input)?;
        output.column(0).as_binary::<i32>().iter().flatten().for_each(|it| digest.add(it, []));
    }
    Ok(())
}

fn split(runtime: &Runtime, inputs: &[RecordBatch], digest: &mut Digest) -> Result<()> {
    let function = runtime.find_table_function("split", vec![Utf8], Utf8)?;
    for input in inputs {
        for output in runtime.call_table_function(&function, input)? {
            // The first column says which line a word is from.
            for word in output?.column(1).as_string::<i32>().iter().flatten() {
                digest.add(word.as_bytes(), [1]);
            }
        }
    }
    Ok(())
}

fn parse(runtime: &Runtime, inputs: &[RecordBatch], digest: &mut Digest) -> Result<()> {
    let fields = [("user", Utf8), ("amount", Int64), ("ts", Int64)];
    let parsed = Struct(fields.into_iter().map(|(name, it)| Field::new(name, it, true)).collect());
    let function = runtime.find_function("parse", vec![Utf8], parsed)?;
    for input in inputs {
        let output = runtime.call(&function, input)?;
        let events = output.column(0).as_struct();
        let users = events.column(0).as_string::<i32>().iter().flatten();
        let [amounts, times] = [1, 2].map(|at| events.column(at).as_primitive::<Int64Type>());
        for ((user, amount), time) in users.zip(amounts.values()).zip(times.values()) {
            digest.add(user.as_bytes(), [*amount, *time]);
        }
    }
    Ok(())
}
