//! As much of WebAssembly's binary format as it takes to replace or add a section.

use wasmparser::{BinaryReader, Result};

/// The magic number and the version.
const PREAMBLE_LEN: usize = 8;

/// The ids of a core module's sections.
pub(crate) mod core_section {
    pub const TYPE: u8 = 1;
    pub const IMPORT: u8 = 2;
    pub const FUNCTION: u8 = 3;
    pub const MEMORY: u8 = 5;
    pub const GLOBAL: u8 = 6;
    pub const EXPORT: u8 = 7;
    pub const CODE: u8 = 10;
    pub const DATA: u8 = 11;
}

/// The ids of a component's sections.
pub(crate) mod component_section {
    pub const CORE_MODULE: u8 = 1;
    pub const CORE_INSTANCE: u8 = 2;
    pub const CORE_TYPE: u8 = 3;
    pub const ALIAS: u8 = 6;
    pub const TYPE: u8 = 7;
    pub const CANON: u8 = 8;
    pub const IMPORT: u8 = 10;
    pub const EXPORT: u8 = 11;
}

/// The id and the content of each section of a module or a component, but not of those inside it.
pub(crate) fn sections(wasm: &[u8]) -> impl Iterator<Item = Result<(u8, &[u8])>> {
    let mut reader = BinaryReader::new(wasm.get(PREAMBLE_LEN..).unwrap_or_default(), PREAMBLE_LEN);
    std::iter::from_fn(move || {
        let id = reader.read_u8().ok()?;
        let content = reader.read_var_u32().and_then(|len| reader.read_bytes(len as usize));
        Some(content.map(|content| (id, content)))
    })
}

#[derive(Default)]
pub(crate) struct Encoder(pub Vec<u8>);

impl Encoder {
    /// Starts a module or a component, whichever `wasm` is.
    pub fn like(wasm: &[u8]) -> Self {
        Encoder(wasm.iter().copied().take(PREAMBLE_LEN).collect())
    }

    /// Starts a vector of `len` items.
    pub fn vector(len: usize) -> Self {
        Encoder::default().number(len as u32)
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    /// Writes LEB128 that means the same whether it is read as signed or as unsigned.
    pub fn number(mut self, mut number: u32) -> Self {
        while number >= 0x40 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes(&[number as u8])
    }

    /// Writes a name, or anything else that follows its length.
    pub fn sized(self, bytes: impl AsRef<[u8]>) -> Self {
        self.number(bytes.as_ref().len() as u32).bytes(bytes.as_ref())
    }

    pub fn section(self, id: u8, content: impl AsRef<[u8]>) -> Self {
        self.bytes(&[id]).sized(content)
    }
}

impl AsRef<[u8]> for Encoder {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
