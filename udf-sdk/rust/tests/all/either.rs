//! A `process` function's value, by the input that it came by.

use wasmill_abi::ValueType::{self, Bytes, I64, Text};
use wasmill_abi::{Parts, Tag, attr};
use wasmill_udf::rt::{self, Event, ProcessInput, Reply};
use wasmill_udf::{Either, Json};

use crate::calls::{answers, frame};

type Value<'a> = Either<Option<&'a str>, i64>;

fn record(input: Option<u32>, value: Option<&[u8]>) -> Vec<u8> {
    let attrs = input.map_or(Vec::new(), |input| {
        [&[attr::UNION_INPUT][..], &4u32.to_le_bytes(), &input.to_le_bytes()].concat()
    });
    let mut bytes = Vec::new();
    Parts { value, attrs: &attrs, ..Parts::new(Tag::RECORD, &[]) }.write(&mut bytes);
    bytes
}

#[test]
fn each_record_is_read_as_the_type_of_its_input() {
    let seven = 7i64.to_le_bytes();
    let frames = [
        frame(Tag::STATE, &[], None),
        record(None, Some(b"a")),
        record(Some(1), Some(&seven)),
        record(Some(0), None),
        record(Some(1), Some(b"short")),
        record(Some(1), None),
        record(Some(2), Some(&seven)),
    ];
    let (input, mut reply, mut values) = (frames.concat(), Reply::new(0), Vec::new());
    rt::process::<Vec<u8>>(&input, &mut reply, |event, context, _, _, _| {
        let Event::Record(value) = event else { panic!("no timer was given") };
        values.push(Value::read(value, context)?);
        Ok(())
    });
    assert_eq!(values, [Either::First(Some("a")), Either::Second(7), Either::First(None)]);
    assert_eq!(answers(&reply), ["4 ERROR", "5 ERROR", "6 ERROR"]);
}

#[test]
fn the_manifest_has_each_inputs_type_and_one_that_fits_both() {
    fn types<'a, T: ProcessInput<'a>>() -> (ValueType, Vec<ValueType>) {
        (T::TYPE, T::INPUTS.to_vec())
    }
    assert_eq!(types::<i64>(), (I64, vec![]));
    assert_eq!(types::<Either<i64, i64>>(), (I64, vec![I64, I64]));
    assert_eq!(types::<Either<Json<u8>, &str>>(), (Text, vec![ValueType::Json, Text]));
    assert_eq!(types::<Either<&str, Json<u8>>>(), (Text, vec![Text, ValueType::Json]));
    assert_eq!(types::<Value<'_>>(), (Bytes, vec![Text, I64]));
}
