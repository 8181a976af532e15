//! Takes this machine's folders out of a module's DWARF. Zig has no flag for that, and links a C
//! library that an earlier build has compiled.
//!
//! DWARF is full of offsets, so nothing may move. A folder is overwritten with slashes, which leaves
//! a path that means the same from the project's folder.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use addr2line::gimli::{self, EndianSlice, LittleEndian};
use wasmparser::{Parser, Payload};

type Dwarf<'a> = gimli::Dwarf<EndianSlice<'a, LittleEndian>>;

/// How clang names a C++ type that has no name, up to the path of its file.
const UNNAMED: &[u8] = b" at /";
/// Folders of Zig's own libraries. Clang leaves off as much of a path as the working folder shares,
/// so these may be in a relative one.
const LIBRARIES: [&str; 3] = ["/lib/libc", "/lib/include/", "/lib/zig/"];

/// The strings of the DWARF, as parts of the module.
#[derive(Default)]
struct Strings<'a> {
    folders: Vec<&'a [u8]>,
    others: Vec<&'a [u8]>,
}

/// Files in `project` keep their paths within it, and other files their names.
pub(super) fn erase_folders(wasm: &[u8], project: &Path) -> gimli::Result<Vec<u8>> {
    let Strings { folders, others } = strings(&load(wasm)?)?;
    let offset = |text: &[u8]| text.as_ptr().addr() - wasm.as_ptr().addr();
    // The linker stores a string that is the end of another only once.
    let starts: BTreeSet<_> = others.iter().map(|text| offset(text)).collect();

    let mut erased = wasm.to_vec();
    let folders = folders.into_iter().map(|text| (text, true));
    for (text, is_folder) in folders.chain(others.into_iter().map(|text| (text, false))) {
        for part in local_parts(text, is_folder, project.as_os_str().as_bytes()) {
            let (start, end) = (offset(text) + part.start, offset(text) + part.end);
            let shared = starts.range(start + 1..).next().copied().filter(|shared| *shared < end);
            erased[start..shared.unwrap_or(end)].fill(b'/');
            if let Some(shared) = shared.filter(|_| part.end == text.len()) {
                erased[shared - 1] = 0;
            }
        }
    }
    Ok(erased)
}

/// The folders of the absolute paths in `text`, or of a path into the toolchain.
fn local_parts(text: &[u8], is_folder: bool, project: &[u8]) -> Vec<Range<usize>> {
    let mut parts = Vec::new();
    let is_library = |text| LIBRARIES.iter().any(|it| String::from_utf8_lossy(text).contains(it));
    for start in 0..text.len() {
        let path = if start == 0 && (text[0] == b'/' || is_library(text)) {
            text
        } else if text[..=start].ends_with(UNNAMED) {
            text[start..].split(|byte| *byte == b':').next().unwrap_or_default()
        } else {
            continue;
        };
        let len = match path.strip_prefix(project) {
            Some([] | [b'/', ..]) => project.len(),
            _ if is_folder => path.len(),
            _ => path.iter().rposition(|byte| *byte == b'/').unwrap_or(0),
        };
        parts.push(start..start + len);
    }
    parts
}

/// What is not Wasm has no DWARF, and is refused when it is loaded.
fn load(wasm: &[u8]) -> gimli::Result<Dwarf<'_>> {
    let mut sections = HashMap::new();
    for payload in Parser::new(0).parse_all(wasm).map_while(Result::ok) {
        if let Payload::CustomSection(section) = payload {
            sections.insert(section.name(), section.data());
        }
    }
    Dwarf::load(|id| {
        let bytes = sections.get(id.name()).copied().unwrap_or_default();
        Ok(EndianSlice::new(bytes, LittleEndian))
    })
}

fn strings<'a>(dwarf: &Dwarf<'a>) -> gimli::Result<Strings<'a>> {
    let mut strings = Strings::default();
    let mut units = dwarf.units();
    while let Some(header) = units.next()? {
        let unit = dwarf.unit(header)?;
        let text = |value| dwarf.attr_string(&unit, value).ok().map(|text| text.slice());
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            for attribute in entry.attrs() {
                let list = match attribute.name() {
                    gimli::DW_AT_comp_dir => &mut strings.folders,
                    _ => &mut strings.others,
                };
                list.extend(text(attribute.value()));
            }
        }
        if let Some(lines) = unit.line_program.as_ref().map(|program| program.header()) {
            strings.folders.extend(lines.include_directories().iter().copied().filter_map(text));
            strings
                .others
                .extend(lines.file_names().iter().filter_map(|file| text(file.path_name())));
        }
    }
    Ok(strings)
}
