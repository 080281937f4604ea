//! The module that a rewritten crate gets, and the calls that go to it.
//!
//! The wrapper does not know the type of what is assigned. So each enum gets a method that logs
//! it, and all other types get one of the same name from a trait, which does nothing. Rust prefers
//! a type's own method.

use statewalk_model::states::record::SECTION;

/// This must compile in every edition, and without the standard library.
///
/// Its `unsafe` call is compiled into the target, never into statewalk. It is sound because the shim
/// takes only integers, and never follows the address.
pub(super) const MODULE: &str = r#"
    extern crate core;
    unsafe extern "C" {
        fn __statewalk_store(key: u64, value: i64, address: u64, bits: u64) -> i64;
    }
    #[inline(always)]
    pub fn log<T>(key: u64, value: i64, place: &mut T, is_number: bool) {
        let bits = 8 * self::core::mem::size_of::<T>() as u64 * is_number as u64;
        unsafe { __statewalk_store(key, value, place as *mut T as u64, bits) };
    }
    pub trait Other {
        #[inline(always)]
        fn __statewalk(&mut self) {}
    }
    impl<T: ?Sized> Other for T {}
    pub struct Afterwards<'a, T: 'a>(pub &'a mut T, pub fn(&mut T));
    impl<'a, T> Drop for Afterwards<'a, T> {
        #[inline(always)]
        fn drop(&mut self) {
            (self.1)(self.0)
        }
    }
"#;

/// The text for the end of the crate's root. `#[used]` keeps the facts in the program even if
/// nothing else of their object is needed.
pub(super) fn module(facts: &str) -> String {
    let (size, bytes) = (facts.len(), facts.as_bytes().escape_ascii());
    format!(
        "\nmod __statewalk {{{MODULE}    #[used]
    #[unsafe(link_section = \"{SECTION}\")]
    static FACTS: [u8; {size}] = *b\"{bytes}\";\n}}\n"
    )
}

/// The method of an enum. `arms` give the number of each variant.
pub(super) fn method(key: u64, arms: &str, is_number: bool) -> String {
    format!(
        "#[doc(hidden)] #[inline(always)] pub fn __statewalk(&mut self) {{ \
         crate::__statewalk::log({key}, match *self {{ {arms} }}, self, {is_number}) }}"
    )
}

/// A block that logs what `place` holds.
pub(super) fn log(place: &str) -> String {
    format!("{{ use crate::__statewalk::Other as _; (&mut {place}).__statewalk(); }}")
}

/// What goes around the left side of an assignment, so that it is logged when the statement ends.
pub(super) fn afterwards() -> [String; 2] {
    ["*crate::__statewalk::Afterwards(&mut ".into(), format!(", |it| {}).0", log("*it"))]
}
