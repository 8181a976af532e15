//! A guest's arithmetic does not depend on the processor.

use wasmill_abi::Tag;

use super::guest::{frame, guest};

#[test]
fn nans_are_canonical() {
    // x86 gives 0/0 a sign, and most processors pass an operand's payload on.
    let is_canonical = |operand: &str| {
        format!(
            "(i64.store (i32.const 1032) (i64.const {operand}))
             (i32.store8 (i32.const 1024) (i32.add (i32.const 48) (i64.eq
               (i64.reinterpret_f64 (f64.div (f64.load (i32.const 1032)) (f64.load (i32.const 1040))))
               (i64.const 0x7ff8000000000000))))
             {}",
            frame(Tag::RECORD, 0, 1)
        )
    };
    let code = is_canonical("0") + &is_canonical("0xfff8000000000123");
    let scratch = guest(&code).scratch();
    assert_eq!(scratch.run("!\n").ok().lines(), ["1", "1"]);
}
