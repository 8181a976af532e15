//! Tiny guests, made by filling in `tests/data/sandbox/guest.wat`.

use wasmill_abi::Tag;
use wasmill_tests::Scratch;

use super::{assert_costs_one_record, divert, job};

/// The export that tells the host where the template keeps its true cursor.
pub const CURSOR: &str = r#"(func (export "wasmill_cursor") (result i32) (i32.const 0))"#;
pub const SPIN: &str = "(loop $spin (br $spin))";

#[derive(Clone, Copy)]
pub struct Guest<'a> {
    pub kind: &'a str,
    /// The type of its input, output and state.
    pub value_type: &'a str,
    /// In place of the manifest that those two make.
    pub manifest: Option<&'a str>,
    /// Further imports, then further definitions.
    pub items: &'a str,
    /// Bytes at address 1024.
    pub text: &'a [u8],
    /// What `wasmill_buffer` returns.
    pub buffer: u32,
    pub open: &'a str,
    pub mischief: &'a str,
    pub on_timer: &'a str,
    /// Lines for the job's `[modules.m]`.
    pub limits: &'a str,
}

/// A flat_map of text that runs `mischief` on a record that starts with `!`.
pub fn guest(mischief: &str) -> Guest<'_> {
    Guest {
        kind: "flat_map",
        value_type: "text",
        manifest: None,
        items: "",
        text: b"",
        buffer: 0x10000,
        open: "",
        mischief,
        on_timer: "",
        limits: "",
    }
}

/// Code that answers with a frame whose value is the first `len` bytes of the guest's `text`.
pub fn frame(tag: Tag, flags: u8, len: usize) -> String {
    format!(
        "(call $frame (i32.const {}) (i32.const {flags}) (i32.const 1024) (i32.const {len}))",
        tag.0
    )
}

/// Code that runs `code` so many times, counting down in `$n`.
pub fn repeat(times: usize, code: &str) -> String {
    format!(
        "(local.set $n (i32.const {times}))
         (loop $again {code} (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))"
    )
}

/// The import of a WASI function with `params` parameters of 32 bits, under its own name.
pub fn import(name: &str, params: usize) -> String {
    let params = "i32 ".repeat(params);
    format!(
        r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {params}) (result i32)))"#
    )
}

/// Code that calls `$name` with constants.
pub fn call(name: &str, args: &[i32]) -> String {
    let args: String = args.iter().map(|arg| format!(" (i32.const {arg})")).collect();
    format!("(call ${name}{args})")
}

impl Guest<'_> {
    pub fn wasm(&self) -> Vec<u8> {
        wat::parse_str(self.wat()).unwrap()
    }

    pub fn wat(&self) -> String {
        let Guest { kind, value_type: t, .. } = *self;
        let usual = serde_json::json!({
            "abi": 1,
            "functions": [{ "name": "f", "kind": kind, "input": t, "output": t, "state": t }],
        });
        let manifest = self.manifest.map_or(usual.to_string(), str::to_owned);
        let quoted = |bytes: &[u8]| bytes.iter().map(|b| format!("\\{b:02x}")).collect::<String>();
        // A fold echoes by making each record its key's state, which `result` then emits.
        let echo = match kind {
            "reduce" | "aggregate" => {
                "(select (i32.const 0) (i32.const 80) (i32.eq (local.get $op) (i32.const 3)))"
            }
            _ => "(i32.const 0)",
        };
        include_str!("../../data/sandbox/guest.wat")
            .replace("{items}", self.items)
            .replace("{text}", &quoted(self.text))
            .replace("{manifest}", &quoted(manifest.as_bytes()))
            .replace("{manifest_len}", &manifest.len().to_string())
            .replace("{buffer}", &self.buffer.to_string())
            .replace("{open}", self.open)
            .replace("{mischief}", self.mischief)
            .replace("{on_timer}", self.on_timer)
            .replace("{echo}", echo)
    }

    /// A job that runs the guest and diverts its errors.
    pub fn job(&self) -> String {
        let key = if self.kind == "flat_map" { "" } else { "key_by = { constant = 'k' }" };
        job(self.limits, &format!("{} = 'm.f'\n{key}", self.kind)) + &divert("f")
    }

    pub fn scratch_with(&self, job: &str) -> Scratch {
        let scratch = Scratch::with_job(&[], job);
        scratch.write("m.wasm", self.wasm());
        scratch
    }

    pub fn scratch(&self) -> Scratch {
        self.scratch_with(&self.job())
    }

    /// Asserts that the mischief fails its own record for the reason `why`, and no other.
    #[track_caller]
    pub fn costs_one_record(&self, why: &str) {
        assert_costs_one_record(&self.scratch(), "!", why);
    }

    /// Asserts that the module is refused before the job starts.
    #[track_caller]
    pub fn is_refused(&self, words: &[&str]) {
        self.scratch().run("a\n").fails(2, words);
    }
}
