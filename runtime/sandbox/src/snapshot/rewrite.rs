//! The two changes to a base component: one to get its memory out, and one to put it back.

use wasmparser::types::{Types, TypesRef};
use wasmparser::{Parser, ValidPayload, Validator};
use wasmtime::{Result, bail, format_err};

use crate::binary::{Encoder, component_section, core_section, sections};

/// The export that [`with_dump_export`] adds, of type `func() -> list<u8>`.
pub(super) const DUMP: &str = "wasmill-dump";
/// These make WASI's adapter and wasi-libc forget their handles, which no later instance will have.
const RESETS: [&str; 2] = ["reset_adapter_state", "__wasilibc_reset_preopens"];
const MEMORY: &str = "memory";
/// The dump's address and length are returned at address 0, where a C program keeps nothing.
const RETURN_AREA: usize = 8;
const WASM_PAGE: usize = 1 << 16;
/// A block of this many zeros is left out of the module.
const BLOCK: usize = 1 << 10;

/// Wasmtime does not show a component's memory to the host, so the component has to return it.
pub(super) fn with_dump_export(base: &[u8]) -> Result<Vec<u8>> {
    let types = index_spaces(base)?;
    let types = types.as_ref();

    let mut instance = Encoder::vector(1).bytes(&[0x00]).number(types.module_count());
    instance = instance.number(RESETS.len() as u32 + 1);
    for name in RESETS.into_iter().chain([MEMORY]) {
        instance = instance.sized(name).bytes(&[0x12]).number(exporter(types, name)?);
    }
    let function = Encoder::vector(1).bytes(&[0x00, 0x00, 0x01]);
    let function = function.number(types.core_instance_count()).sized(DUMP);
    let memory = Encoder::vector(1).bytes(&[0x00, 0x02, 0x01]);
    let memory = memory.number(exporter(types, MEMORY)?).sized(MEMORY);
    // `list<u8>`, and a function that returns it.
    let list = types.component_type_count();
    let new_types = Encoder::vector(2).bytes(&[0x70, 0x7d]).bytes(&[0x40, 0, 0x00]).number(list);
    let lift = Encoder::vector(1).bytes(&[0x00, 0x00]).number(types.function_count());
    let lift = lift.bytes(&[1, 0x03]).number(types.memory_count()).number(list + 1);
    let export = Encoder::vector(1).bytes(&[0x00]).sized(DUMP).bytes(&[0x01]);
    let export = export.number(types.component_function_count()).bytes(&[0x00]);

    let component = Encoder(base.to_vec())
        .section(component_section::CORE_MODULE, dump_module())
        .section(component_section::CORE_INSTANCE, instance)
        .section(component_section::ALIAS, function)
        .section(component_section::ALIAS, memory)
        .section(component_section::TYPE, new_types)
        .section(component_section::CANON, lift)
        .section(component_section::EXPORT, export);
    Ok(component.0)
}

/// Validates all but the function bodies.
fn index_spaces(component: &[u8]) -> Result<Types> {
    let (mut validator, mut outermost) = (Validator::new(), None);
    for payload in Parser::new(0).parse_all(component) {
        if let ValidPayload::End(types) = validator.payload(&payload?)? {
            outermost = Some(types);
        }
    }
    let outermost = outermost.filter(|_| Parser::is_component(component));
    outermost.ok_or_else(|| format_err!("it is not a component"))
}

/// The first core instance that exports `name`.
fn exporter(types: TypesRef<'_>, name: &str) -> Result<u32> {
    let exports = |n: &u32| types[types.core_instance_at(*n)].exports(types).contains_key(name);
    let found = (0..types.core_instance_count()).find(exports);
    found.ok_or_else(|| format_err!("none of its core modules exports `{name}`"))
}

/// Its one function calls [`RESETS`], and returns the span of all memory.
fn dump_module() -> Encoder {
    let mut imports = Encoder::vector(RESETS.len() + 1);
    for name in RESETS {
        imports = imports.sized(name).sized(name).bytes(&[0x00, 0]);
    }
    let body = Encoder::vector(0)
        .bytes(&[0x10, 0, 0x10, 1]) // (call 0) (call 1)
        .bytes(&[0x41, 0, 0x41, 0, 0x36, 2, 0]) // (i32.store (i32.const 0) (i32.const 0))
        .bytes(&[0x41, 4, 0x3f, 0, 0x41, 16, 0x74]) // (i32.const 4) (i32.shl (memory.size) (i32.const 16))
        .bytes(&[0x36, 2, 0]) // (i32.store)
        .bytes(&[0x41, 0, 0x0b]); // (i32.const 0)
    Encoder::like(b"\0asm\x01\0\0\0")
        .section(core_section::TYPE, [2, 0x60, 0, 0, 0x60, 0, 1, 0x7f])
        .section(core_section::IMPORT, imports.sized(MEMORY).sized(MEMORY).bytes(&[0x02, 0, 0]))
        .section(core_section::FUNCTION, [1, 1])
        .section(core_section::EXPORT, Encoder::vector(1).sized(DUMP).bytes(&[0x00, 2]))
        .section(core_section::CODE, Encoder::vector(1).sized(body))
}

/// The base, with `memory` as the content of its one memory.
pub(super) fn with_memory(base: &[u8], memory: &[u8]) -> Result<Vec<u8>> {
    let has = |module, wanted| sections(module).flatten().any(|(id, _)| id == wanted);
    let (mut component, mut owners) = (Encoder::like(base), 0);
    for section in sections(base) {
        let (id, content) = section?;
        let is_owner = id == component_section::CORE_MODULE
            && has(content, core_section::MEMORY)
            && has(content, core_section::DATA);
        owners += usize::from(is_owner);
        component = match is_owner {
            true => component.section(id, module_with_memory(content, memory)?),
            false => component.section(id, content),
        };
    }
    if owners != 1 {
        bail!("the base must have one core module with a memory and its data, and has {owners}");
    }
    Ok(component.0)
}

fn module_with_memory(module: &[u8], memory: &[u8]) -> Result<Encoder> {
    let mut rewritten = Encoder::like(module);
    for section in sections(module) {
        rewritten = match section? {
            (id @ core_section::MEMORY, _) => {
                let pages = (memory.len() / WASM_PAGE) as u32;
                rewritten.section(id, Encoder::vector(1).bytes(&[0x00]).number(pages))
            }
            (id @ core_section::DATA, _) => rewritten.section(id, data_segments(memory)),
            (id, content) => rewritten.section(id, content),
        };
    }
    Ok(rewritten)
}

/// A segment for each run of blocks that are not all zeros.
fn data_segments(memory: &[u8]) -> Encoder {
    let mut runs: Vec<std::ops::Range<usize>> = Vec::new();
    for start in (0..memory.len()).step_by(BLOCK) {
        let block = start.max(RETURN_AREA)..start + BLOCK;
        match runs.last_mut() {
            _ if memory[block.clone()].iter().all(|byte| *byte == 0) => {}
            Some(run) if run.end == block.start => run.end = block.end,
            _ => runs.push(block),
        }
    }
    let mut segments = Encoder::vector(runs.len());
    for run in runs {
        // An active segment, at `(i32.const start)`.
        let offset = segments.bytes(&[0x00, 0x41]).number(run.start as u32).bytes(&[0x0b]);
        segments = offset.sized(&memory[run]);
    }
    segments
}
