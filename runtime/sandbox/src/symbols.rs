//! Files and lines for backtraces, from a module's DWARF.
//!
//! Wasmtime can do this too, but it parses the DWARF anew at every trap, which takes milliseconds.

use std::collections::HashMap;
use std::sync::Arc;

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use parking_lot::Mutex;
use wasmparser::{Parser, Payload};
use wasmtime::FrameInfo;

use crate::escape_controls;
use crate::runtime::MAX_FRAMES;

const MAX_REMEMBERED: usize = 4096;

pub(crate) struct Symbols {
    pub wasm: Arc<[u8]>,
    /// The lines for each offset in the module that has been in a backtrace.
    known: Mutex<HashMap<usize, Vec<String>>>,
}

/// The DWARF, and the offset in the module that its addresses count from.
type Dwarf<'a> = (addr2line::Context<EndianSlice<'a, LittleEndian>>, usize);

impl Symbols {
    pub fn new(wasm: Arc<[u8]>) -> Arc<Self> {
        Arc::new(Symbols { wasm, known: Mutex::default() })
    }

    /// One line for each frame, and one for each function that was inlined into it.
    pub fn describe(&self, frames: &[FrameInfo]) -> Vec<String> {
        // A component's frames are an interpreter's, which say nothing of the user's code.
        if Parser::is_component(&self.wasm) {
            return Vec::new();
        }
        let mut known = self.known.lock();
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        let (mut dwarf, mut lines) = (None, Vec::new());
        for frame in frames {
            let offset = frame.module_offset().unwrap_or_default();
            let found = known.entry(offset).or_insert_with(|| {
                let dwarf = dwarf.get_or_insert_with(|| self.dwarf()).as_ref();
                dwarf.and_then(|dwarf| look_up(dwarf, offset, frame)).unwrap_or_default()
            });
            lines.extend(
                found.iter().cloned().chain(found.is_empty().then(|| line(frame, None, ""))),
            );
        }
        if !lines.iter().all(|line| is_plumbing(line)) {
            lines.retain(|line| !is_plumbing(line));
        }
        let once = |same: &[String]| match same.len() {
            1 => same[0].clone(),
            times => format!("{} ({times} times)", same[0]),
        };
        lines.chunk_by(PartialEq::eq).map(once).take(4 * MAX_FRAMES).collect()
    }

    fn dwarf(&self) -> Option<Dwarf<'_>> {
        let (mut sections, mut code_start) = (HashMap::new(), 0);
        for payload in Parser::new(0).parse_all(&self.wasm) {
            match payload.ok()? {
                Payload::CodeSectionStart { range, .. } => code_start = range.start,
                Payload::CustomSection(section) => {
                    sections.extend([(section.name(), section.data())]);
                }
                _ => {}
            }
        }
        let section = |id: gimli::SectionId| {
            Ok::<_, ()>(EndianSlice::new(
                sections.get(id.name()).copied().unwrap_or_default(),
                LittleEndian,
            ))
        };
        Some((addr2line::Context::from_dwarf(gimli::Dwarf::load(section).ok()?).ok()?, code_start))
    }
}

/// Frames of a language's runtime and of its SDK, which would bury the user's own.
fn is_plumbing(line: &str) -> bool {
    const PLACES: [&str; 12] = [
        " at /rustc/",
        " at library/",
        " at wasisdk:",
        "sdk/rust/src/",
        "/wasmill-udf-",
        "sdk/wasmill.",
        "/sdk/src/",
        " at sdk/src/",
        " at std/",
        "/lib/std/",
        "wasmill_rt_",
        "::__open::",
    ];
    const NAMES: [&str; 6] =
        ["~lib/", "sdk/", "wasmill.", "wasmill_call", "runtime.", "wasm_pc_f_loop"];
    PLACES.iter().any(|place| line.contains(place))
        || NAMES.iter().any(|name| line.starts_with(name))
}

fn look_up(
    (context, code_start): &Dwarf<'_>,
    offset: usize,
    frame: &FrameInfo,
) -> Option<Vec<String>> {
    let mut inlined =
        context.find_frames(offset.checked_sub(*code_start)? as u64).skip_all_loads().ok()?;
    let lines = std::iter::from_fn(|| inlined.next().ok()?).take(MAX_FRAMES).map(|found| {
        let name = found.function.as_ref().and_then(|function| function.raw_name().ok());
        let place =
            found.location.and_then(|at| Some(format!(" at {}:{}", tidy(at.file?), at.line?)));
        line(frame, name.as_deref(), &place.unwrap_or_default())
    });
    Some(lines.collect())
}

/// `wasmill build` leaves `./` or a run of slashes in the place of the project's folder.
fn tidy(path: &str) -> &str {
    match path.strip_prefix("//") {
        Some(rest) => rest.trim_start_matches('/'),
        None => path.trim_start_matches("./"),
    }
}

fn line(frame: &FrameInfo, name: Option<&str>, place: &str) -> String {
    let name = match name.or(frame.func_name()) {
        Some(name) => format!("{:#}", rustc_demangle::demangle(name)),
        None => format!("function {}", frame.func_index()),
    };
    escape_controls(&format!("{name:.200}{place:.300}")).into_owned()
}
