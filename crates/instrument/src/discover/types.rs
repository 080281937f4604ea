//! The types that can hold a state.

use clang::{Entity, EntityKind, EvaluationResult, Type, TypeKind};

/// How C spells each integer type of up to 64 bits.
pub(super) const INTEGERS: [(TypeKind, &str); 13] = [
    (TypeKind::Bool, "_Bool"),
    (TypeKind::CharS, "char"),
    (TypeKind::CharU, "char"),
    (TypeKind::SChar, "signed char"),
    (TypeKind::UChar, "unsigned char"),
    (TypeKind::Short, "short"),
    (TypeKind::UShort, "unsigned short"),
    (TypeKind::Int, "int"),
    (TypeKind::UInt, "unsigned"),
    (TypeKind::Long, "long"),
    (TypeKind::ULong, "unsigned long"),
    (TypeKind::LongLong, "long long"),
    (TypeKind::ULongLong, "unsigned long long"),
];

/// The place of `_Bool` in [`INTEGERS`].
pub(super) const BOOL: usize = 0;

/// The place in [`INTEGERS`] of an integer type, or of the one under an enum.
pub(super) fn integer(of: Type) -> Option<usize> {
    let of = enumeration(of).and_then(|it| it.get_enum_underlying_type()).unwrap_or(of);
    let kind = of.get_canonical_type().get_kind();
    INTEGERS.iter().position(|(it, _)| *it == kind)
}

pub(super) fn enumeration(of: Type<'_>) -> Option<Entity<'_>> {
    let declaration = of.get_canonical_type().get_declaration()?;
    (declaration.get_kind() == EntityKind::EnumDecl)
        .then(|| declaration.get_definition().unwrap_or(declaration))
}

/// Whether this is a pointer to a function.
pub(super) fn is_handler(of: Type) -> bool {
    let of = of.get_canonical_type();
    let pointee = of.get_pointee_type().filter(|_| of.get_kind() == TypeKind::Pointer);
    pointee.is_some_and(|it| {
        let kind = it.get_canonical_type().get_kind();
        matches!(kind, TypeKind::FunctionPrototype | TypeKind::FunctionNoPrototype)
    })
}

pub(super) fn is_record(of: Type) -> bool {
    of.get_canonical_type().get_kind() == TypeKind::Record
}

pub(super) fn is_atomic(of: Type) -> bool {
    let name = unless_pointer(of);
    let name = name.trim_start_matches("volatile ");
    name.starts_with("_Atomic(") || name.starts_with("std::atomic<")
}

/// Whether this is a parameter of a template.
pub(super) fn is_parameter(of: Type) -> bool {
    unless_pointer(of).starts_with("type-parameter-")
}

/// The spelling of a type, or nothing for a pointer, whose spelling starts with another type's.
fn unless_pointer(of: Type) -> String {
    let of = of.get_canonical_type();
    if of.get_pointee_type().is_some() { String::new() } else { of.get_display_name() }
}

/// The value of a constant expression, as the shim would log it.
pub(super) fn value(expression: Entity) -> Option<i64> {
    match expression.evaluate()? {
        EvaluationResult::SignedInteger(value) => Some(value),
        EvaluationResult::UnsignedInteger(value) => Some(value as i64),
        _ => None,
    }
}

/// The names and values of an enum's constants.
pub(super) fn constants(enumeration: Entity) -> Vec<(i64, String)> {
    let underlying = enumeration.get_enum_underlying_type();
    let is_unsigned = underlying.is_some_and(|it| it.get_canonical_type().is_unsigned_integer());
    let constants = enumeration.get_children().into_iter().filter_map(|constant| {
        let (signed, unsigned) = constant.get_enum_constant_value()?;
        Some((if is_unsigned { unsigned as i64 } else { signed }, constant.get_name()?))
    });
    constants.collect()
}
