//! Takes the large shared libraries out of a component, so that each is compiled and cached alone.
//!
//! A component of Python holds the interpreter and libc as core modules that import their memory.
//! They are the same in every project and after every edit. What is left imports them, and has
//! little code.

use wasmparser::{
    BinaryReader, ExternalKind, FuncType, GlobalType, Imports, SectionLimited, TypeRef,
    TypeSectionReader, ValType,
};

use crate::binary::{Encoder, component_section, core_section, sections};

/// Less code than this compiles in a moment.
const MIN_CODE: usize = 64 << 10;
const IMPORT_PREFIX: &str = "wasmill-library";

pub(crate) struct Split<'a> {
    /// It imports each library by [`import_name`].
    pub component: Vec<u8>,
    pub libraries: Vec<&'a [u8]>,
}

pub(crate) fn import_name(library: usize) -> String {
    format!("{IMPORT_PREFIX}{library}")
}

pub(crate) fn is_import_name(name: &str) -> bool {
    name.starts_with(IMPORT_PREFIX)
}

/// `None` for a component that must stay whole. `wasm` has not been validated.
pub(crate) fn split(wasm: &[u8]) -> Option<Split<'_>> {
    let (mut component, mut libraries) = (Encoder::like(wasm), Vec::new());
    for section in sections(wasm) {
        let (id, content) = section.ok()?;
        let library_type = match id {
            // The libraries' types would change the indices of these.
            component_section::CORE_TYPE => return None,
            component_section::CORE_MODULE => library_type(content),
            _ => None,
        };
        let Some(library_type) = library_type else {
            component = component.section(id, content);
            continue;
        };
        // An import takes the index that the module had.
        let name = Encoder::vector(1).bytes(&[0x00]).sized(import_name(libraries.len()));
        let import = name.bytes(&[0x00, 0x11]).number(libraries.len() as u32);
        component = component
            .section(component_section::CORE_TYPE, Encoder::vector(1).bytes(&library_type))
            .section(component_section::IMPORT, import);
        libraries.push(content);
    }
    (!libraries.is_empty()).then_some(Split { component: component.0, libraries })
}

/// The encoded type of a module that has much code, and exports only functions and globals of numbers.
fn library_type(module: &[u8]) -> Option<Vec<u8>> {
    let (mut interface, mut code) = (Interface::default(), 0);
    for section in sections(module) {
        match section.ok()? {
            (core_section::CODE, content) => code = content.len(),
            (id, content) => interface.read(id, content)?,
        }
    }
    let module_type = Encoder::default().bytes(&[0x50]).number(interface.count);
    (code >= MIN_CODE).then(|| module_type.bytes(&interface.declarations).0)
}

/// What a module imports and exports, as the declarations of a module type.
#[derive(Default)]
struct Interface {
    declarations: Vec<u8>,
    count: u32,
    /// The type index of each function.
    functions: Vec<u32>,
    globals: Vec<GlobalType>,
}

impl Interface {
    fn read(&mut self, section: u8, content: &[u8]) -> Option<()> {
        let reader = BinaryReader::new(content, 0);
        match section {
            core_section::TYPE => {
                for function in TypeSectionReader::new(reader).ok()?.into_iter_err_on_gc_types() {
                    self.declare(0x01, &function_type(&function.ok()?)?);
                }
            }
            core_section::IMPORT => {
                let mut imports = SectionLimited::new(reader).ok()?.into_iter();
                while let Some(import) = imports.next() {
                    let Imports::Single(start, import) = import.ok()? else { return None };
                    self.import(import.ty)?;
                    self.declare(0x00, content.get(start..imports.original_position())?);
                }
            }
            core_section::FUNCTION => {
                for type_index in SectionLimited::new(reader).ok()? {
                    self.functions.push(type_index.ok()?);
                }
            }
            core_section::GLOBAL => {
                for global in SectionLimited::<wasmparser::Global<'_>>::new(reader).ok()? {
                    self.globals.push(global.ok()?.ty);
                }
            }
            core_section::EXPORT => {
                for export in SectionLimited::new(reader).ok()? {
                    self.export(export.ok()?)?;
                }
            }
            _ => {}
        }
        Some(())
    }

    fn import(&mut self, item: TypeRef) -> Option<()> {
        match item {
            TypeRef::Func(type_index) => self.functions.push(type_index),
            TypeRef::Global(global) => {
                number_type(global.content_type)?;
                self.globals.push(global);
            }
            TypeRef::Table(table) if table.element_type.is_func_ref() => {}
            TypeRef::Memory(_) => {}
            _ => return None,
        }
        Some(())
    }

    fn export(&mut self, export: wasmparser::Export<'_>) -> Option<()> {
        let (name, index) = (Encoder::default().sized(export.name), export.index as usize);
        let declaration = match export.kind {
            ExternalKind::Func => name.bytes(&[0x00]).number(*self.functions.get(index)?),
            ExternalKind::Global => {
                let global = self.globals.get(index)?;
                name.bytes(&[0x03, number_type(global.content_type)?, global.mutable.into()])
            }
            _ => return None,
        };
        self.declare(0x03, &declaration.0);
        Some(())
    }

    fn declare(&mut self, kind: u8, declaration: &[u8]) {
        self.declarations.push(kind);
        self.declarations.extend_from_slice(declaration);
        self.count += 1;
    }
}

fn function_type(function: &FuncType) -> Option<Vec<u8>> {
    let encode =
        |types: &[ValType]| -> Option<Vec<u8>> { types.iter().copied().map(number_type).collect() };
    let (params, results) = (encode(function.params())?, encode(function.results())?);
    Some(Encoder::default().bytes(&[0x60]).sized(params).sized(results).0)
}

fn number_type(value: ValType) -> Option<u8> {
    match value {
        ValType::I32 => Some(0x7f),
        ValType::I64 => Some(0x7e),
        ValType::F32 => Some(0x7d),
        ValType::F64 => Some(0x7c),
        ValType::V128 => Some(0x7b),
        ValType::Ref(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use wasmparser::Validator;

    use super::*;

    /// A component with one module, which imports a memory and exports a function and a global.
    fn component(code_len: usize) -> Vec<u8> {
        let body = Encoder::vector(0).bytes(&vec![0x01; code_len]).bytes(&[0x0b]);
        let module = Encoder::like(b"\0asm\x01\0\0\0")
            .section(core_section::TYPE, [1, 0x60, 1, 0x7e, 0])
            .section(core_section::IMPORT, [1, 1, b'a', 1, b'm', 0x02, 0, 1])
            .section(core_section::FUNCTION, [1, 0])
            .section(core_section::GLOBAL, [1, 0x7f, 1, 0x41, 7, 0x0b])
            .section(core_section::EXPORT, [2, 1, b'f', 0x00, 0, 1, b'g', 0x03, 0])
            .section(core_section::CODE, Encoder::vector(1).sized(body));
        Encoder::like(b"\0asm\x0d\0\x01\0").section(component_section::CORE_MODULE, module).0
    }

    #[test]
    fn only_a_large_module_is_taken_out() {
        assert!(split(&component(100)).is_none());
        let whole = component(MIN_CODE);
        let Split { component, libraries } = split(&whole).unwrap();
        assert!(component.len() < 100 && libraries.len() == 1);
        for part in [&component, libraries[0]] {
            Validator::new().validate_all(part).unwrap();
        }
    }

    #[test]
    fn damage_causes_no_panic_and_changes_no_library() {
        let (whole, mut random) = (component(MIN_CODE), StdRng::seed_from_u64(1));
        let mut still_split = 0;
        for _ in 0..20_000 {
            let mut damaged = whole.clone();
            for _ in 0..random.random_range(1..4) {
                damaged[random.random_range(8..80)] = random.random();
            }
            if random.random_ratio(1, 8) {
                damaged.truncate(random.random_range(0..80));
            }
            if let Some(Split { libraries, .. }) = split(&damaged) {
                assert!(damaged.as_ptr_range().contains(&libraries[0].as_ptr()));
                still_split += 1;
            }
        }
        assert!(still_split > 100);
    }
}
