//! The start of each rewritten file: functions that log a value and give it back.
//!
//! The functions are inlined before coverage is added, so they bring no edge and no comparison.
//! Some versions of clang expand macros in preprocessed text and some do not, so this text uses no
//! macro and no condition.

use std::collections::BTreeSet;

use super::types::INTEGERS;

/// What the language of a file allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    C,
    /// C++ from before `constexpr`.
    Cxx98,
    Cxx11,
}

const INLINE: &str = "__inline__ \
    __attribute__((__always_inline__, __nodebug__, __unused__, __no_instrument_function__))";

/// If these are still in preprocessed text, the source has undefined them. A compiler that expands
/// macros there must not have them either.
const UNDEFINED: &str = "#undef linux\n#undef unix\n";

/// Copying an uninitialized value is no error, and MSan must not take it for one.
const CALLBACK: &str = "__attribute__((__nothrow__, __leaf__)) long
__statewalk_store(unsigned long, long __attribute__((__maybe_undef__)), unsigned long, unsigned long);\n";

/// The parameters for a [`Place`](super::places::Place), and the same as arguments for the shim.
const PLACE: &str = "const volatile void *__address, unsigned long __bits";
const PASSED: &str = "(unsigned long)__address, __bits";

/// `integers` are the places in [`INTEGERS`] of the types that the file logs.
pub(super) fn text(dialect: Dialect, integers: &BTreeSet<usize>) -> String {
    let (linkage, functions) = match dialect {
        Dialect::C => ("", integers.iter().copied().map(c_function).collect()),
        Dialect::Cxx98 => ("extern \"C\" ", templates(INLINE)),
        Dialect::Cxx11 => ("extern \"C\" ", templates(&format!("{INLINE} constexpr"))),
    };
    format!("{UNDEFINED}{linkage}{CALLBACK}{functions}")
}

fn c_function(index: usize) -> String {
    let integer = INTEGERS[index].1;
    format!(
        "static {INLINE} {integer} __statewalk_{index}(unsigned long __key, {integer} __value, {PLACE}) {{
    __statewalk_store(__key, (long)__value, {PASSED});
    return __value;
}}\n"
    )
}

fn templates(specifiers: &str) -> String {
    format!(
        "template <class _T> {specifiers} _T __statewalk_as(unsigned long __key, _T __value, {PLACE}) throw() {{
    return (void)(__builtin_is_constant_evaluated() ? 0 : __statewalk_store(__key, (long)__value, {PASSED})), __value;
}}

template <class _T> struct __statewalk_logs {{ enum {{ __yes = __is_enum(_T) || __is_integral(_T) }}; }};
template <class _T> struct __statewalk_logs<_T &> : __statewalk_logs<_T> {{}};
template <int, class> struct __statewalk_if {{}};
template <class _T> struct __statewalk_if<1, _T> {{ typedef _T __type; }};

template <class _T> {specifiers} typename __statewalk_if<__statewalk_logs<_T>::__yes, _T>::__type
__statewalk_any(unsigned long __key, _T __value, {PLACE}) throw() {{
    return __statewalk_as<_T>(__key, __value, __address, __bits);
}}

template <class _T> {specifiers} typename __statewalk_if<!__statewalk_logs<_T>::__yes, _T &&>::__type
__statewalk_any(unsigned long, _T &&__value, const volatile void *, unsigned long) throw() {{
    return static_cast<_T &&>(__value);
}}\n"
    )
}
