//! Short names for contents, which are the same on every machine and in every release.

use std::fs;
use std::path::Path;

use object::elf::{SHF_ALLOC, SHT_NOTE};
use object::read::elf::{ElfFile64, SectionHeader};
use object::{Endianness, Object, ObjectSection};
use sha2::{Digest, Sha256};

/// The first `bytes` of the SHA-256 of `parts`, in hexadecimal.
pub fn fingerprint(parts: impl IntoIterator<Item = impl AsRef<[u8]>>, bytes: usize) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.as_ref().len() as u64).to_le_bytes());
        hash.update(part);
    }
    hexadecimal(&hash.finalize()[..bytes])
}

/// Two lower-case digits for each byte.
pub fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Names a build by the code and data in its `files`. Stripping them does not change it.
pub fn build_of<'a>(files: impl IntoIterator<Item = &'a Path>) -> String {
    let of_file = |file: &Path| {
        let bytes = fs::read(file).unwrap_or_default();
        let Ok(elf) = ElfFile64::<Endianness>::parse(&*bytes) else {
            return fingerprint([&bytes], 16);
        };
        let loaded = elf.sections().filter(|section| {
            let header = section.elf_section_header();
            // A note holds the linker's own id, which also depends on the debug information.
            header.sh_flags(elf.endian()).contains(SHF_ALLOC)
                && header.sh_type(elf.endian()) != SHT_NOTE
        });
        fingerprint(loaded.map(|section| section.data().unwrap_or_default()), 16)
    };
    fingerprint(files.into_iter().map(of_file), 6)
}
