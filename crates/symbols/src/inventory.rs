//! What a target's symbols say about how well its errors can be seen.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;

use statewalk_machine::Module;

use crate::Triage;

/// Words for memory that is handed out in pieces.
const POOLS: &[&str] = &["pool", "mempool", "slab", "arena", "obstack", "bump"];
/// Words for handing out a piece.
const ALLOCATING: &[&str] = &["alloc", "allocate", "malloc", "calloc", "zalloc"];
/// Words that say both.
const POOL_ALLOCATING: &[&str] = &["palloc", "pcalloc", "pnalloc", "talloc"];

/// A language with a runtime of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is its name")]
pub enum Language {
    Go,
    Python,
    Java,
}

/// A function that the runtime of each has.
const RUNTIMES: [(&str, Language); 3] = [
    ("runtime.main", Language::Go),
    ("Py_Initialize", Language::Python),
    ("JNI_CreateJavaVM", Language::Java),
];

/// Facts about the code that a target has loaded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    /// Some module was built with a sanitizer.
    pub sanitized: bool,
    /// Some module was built with ASan.
    pub has_asan: bool,
    /// Some instrumented module is in Rust or Go, which check their own accesses.
    pub is_memory_safe: bool,
    /// The language that it is written in, where that needs other advice than C does.
    pub language: Option<Language>,
    /// Instrumented functions that, by their names, hand out pieces of larger blocks.
    pub pool_allocators: Vec<String>,
}

impl Triage {
    /// Reads the symbols of `modules`.
    pub fn inventory(&mut self, modules: &[Module]) -> Inventory {
        let paths: BTreeSet<_> = modules.iter().map(|module| &module.path).collect();
        let mut inventory = Inventory::default();
        for path in paths {
            let index = self.symbols.index(path.as_os_str().as_bytes());
            let image = self.symbols.image(index);
            let runtimes = ["__asan_init", "__msan_init", "__ubsan_handle_"];
            inventory.sanitized |= runtimes.iter().any(|function| image.has_function(function));
            inventory.has_asan |= image.has_function("__asan_init");
            let runtime = RUNTIMES.iter().find(|(function, _)| image.has_function(function));
            inventory.language = inventory.language.or(runtime.map(|it| it.1));
            inventory.is_memory_safe |=
                image.rust && image.instrumented || inventory.language == Some(Language::Go);
            let own = image.functions.iter().filter(|f| image.instrumented && !f.runtime);
            let names = own.map(|f| addr2line::demangle_auto((&f.name).into(), None));
            inventory
                .pool_allocators
                .extend(names.filter(|n| is_pool_allocator(n)).map(Into::into));
        }
        inventory.pool_allocators.sort();
        inventory.pool_allocators.dedup();
        inventory
    }
}

fn is_pool_allocator(name: &str) -> bool {
    let words = words(name.split('(').next().unwrap_or(name));
    let position = |list: &[&str]| {
        let listed = |word: &str| list.contains(&word.strip_suffix('s').unwrap_or(word));
        words.iter().position(|word| listed(word))
    };
    // `pool_alloc` hands out a piece, whereas `alloc_pool` makes a pool of anything.
    let piecewise = matches!((position(POOLS), position(ALLOCATING)), (Some(p), Some(a)) if p < a);
    piecewise || position(POOL_ALLOCATING).is_some()
}

/// The lower-case words of a name in snake case or camel case.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for character in name.chars() {
        if character.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_ascii_alphabetic() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::is_pool_allocator;

    #[test]
    fn allocators_are_told_by_name() {
        for name in ["pool_alloc", "do_slabs_alloc", "x_palloc", "Arena::Allocate(unsigned long)"] {
            assert!(is_pool_allocator(name), "{name}");
        }
        for name in ["xmalloc", "thread_pool_run", "spool_alloc", "alloc_pool", "f(Pool, Alloc)"] {
            assert!(!is_pool_allocator(name), "{name}");
        }
    }
}
