//! Where an assignment stores its value, as an expression that the rewritten file passes to the log.
//!
//! The left-hand side is evaluated a second time, so it must have no effect and no branch.

use clang::{Entity, EntityKind, TypeKind};

use super::names;
use super::tree::Node;

/// The last two arguments of a logging call.
#[derive(Clone)]
pub(super) struct Place {
    address: String,
    /// The bits from that address to the value, and those of the value.
    offset: usize,
    width: usize,
}

impl Place {
    /// For an assignment whose place cannot be told.
    pub const UNKNOWN: Self = Self { address: String::new(), offset: 0, width: 0 };

    /// The place of `left`, which names `declaration`. A local variable has none unless `is_kept`
    /// says so: it is gone with its function, and taking its address would slow that down.
    pub fn of(
        left: &Node,
        declaration: Entity,
        text: &[u8],
        is_kept: impl Fn(Entity) -> bool,
    ) -> Option<Self> {
        let left = left.core();
        let bits = declaration.get_bit_field_width();
        let width = bits.or(left.entity.get_type()?.get_sizeof().ok().map(|bytes| 8 * bytes))?;
        if !is_pure(left) || width > 64 {
            return None;
        } else if local_root(left).is_some_and(|local| !is_kept(local)) {
            return Some(Self { width, ..Self::UNKNOWN });
        } else if bits.is_none() {
            return Some(Self { address: address_of(left, text)?, offset: 0, width });
        }
        // A bit-field has no address, but its struct has.
        // In `Base::bits` the first child is a type, and a smart pointer's text ends with its `->`.
        let is_object =
            |it: &&Node| it.entity.is_expression() && it.core().kind != EntityKind::CallExpr;
        let base = left.children.first().filter(is_object)?;
        let own = base.core().entity.get_type()?.get_canonical_type();
        let holder = own.get_pointee_type().unwrap_or(own).get_declaration()?;
        let is_direct = declaration.get_semantic_parent()?.get_canonical_entity()
            == holder.get_canonical_entity();
        let is_spelled = base.span()? != left.span()? && !holder.is_anonymous_record_decl();
        let address = match own.get_kind() {
            _ if !is_direct || !is_spelled => return None,
            TypeKind::Pointer => format!("({})", source(base, text)?),
            _ => address_of(base, text)?,
        };
        Some(Self { address, offset: declaration.get_offset_of_field().ok()?, width })
    }

    /// Whether it tells of a place, be it a lasting one or not.
    pub fn is_known(&self) -> bool {
        self.width > 0
    }

    pub fn address(&self) -> &str {
        if self.address.is_empty() { "0" } else { &self.address }
    }

    /// The offset and the width, as the shim takes them.
    pub fn layout(&self) -> u64 {
        (self.offset << 8 | self.width) as u64
    }
}

fn address_of(node: &Node, text: &[u8]) -> Option<String> {
    source(node, text).map(|source| format!("__builtin_addressof({source})"))
}

/// The text of `node` on one line, without the preprocessor's line markers.
pub(super) fn source(node: &Node, text: &[u8]) -> Option<String> {
    let lines = str::from_utf8(text.get(node.span()?)?).ok()?.lines();
    let code: Vec<_> = lines.filter(|line| !line.starts_with('#')).collect();
    Some(code.join(" ")).filter(|it| !it.is_empty())
}

/// Whether evaluating `node` once more changes nothing.
fn is_pure(node: &Node) -> bool {
    use EntityKind::*;
    let is_own_pure = match (node.kind, node.operator) {
        (DeclRefExpr | MemberRefExpr, _) => {
            // A variable in a register has no address, but what it points to has.
            node.entity.get_reference().is_some_and(|it| {
                it.get_storage_class() != Some(clang::StorageClass::Register)
                    || it.get_type().is_some_and(points)
            })
        }
        // An element of a vector has no address.
        (ArraySubscriptExpr, _) => node.children.iter().all(|it| {
            let kind = it.entity.get_type().map(|it| it.get_canonical_type().get_kind());
            !matches!(kind, Some(TypeKind::Vector | TypeKind::ExtVector))
        }),
        (ParenExpr | ThisExpr | IntegerLiteral | CharacterLiteral, _)
        | (CStyleCastExpr | StaticCastExpr | TypeRef | NamespaceRef | TemplateRef, _)
        | (UnaryOperator, b"*" | b"&" | b"-")
        | (BinaryOperator, b"+" | b"-" | b"*" | b"&") => true,
        // An implicit conversion. Other unexposed expressions, such as `va_arg`, have their own text.
        (UnexposedExpr, _) => node.inner().is_some_and(|inner| inner.span() == node.span()),
        (CallExpr, _) => node.entity.get_reference().is_some_and(is_standard_arrow),
        _ => false,
    };
    is_own_pure && node.children.iter().all(is_pure)
}

/// Whether this is the `->` of a smart pointer or an iterator of the standard library. Another
/// library's may take a lock.
fn is_standard_arrow(callee: Entity) -> bool {
    let mut scopes = std::iter::successors(Some(callee), Entity::get_semantic_parent);
    callee.get_name().is_some_and(|name| name == "operator->")
        && scopes.any(|it| {
            it.get_kind() == EntityKind::Namespace
                && it.get_name().is_some_and(|name| name == "std" || name == "__gnu_cxx")
        })
}

/// Whether the left-hand side may be read before `value`, its right-hand side, has been evaluated.
pub(super) fn is_harmless(value: &Node) -> bool {
    use EntityKind::*;
    let has_effect = matches!(value.kind, CallExpr | CompoundAssignOperator | StmtExpr | NewExpr)
        || matches!(value.operator, b"=" | b"++" | b"--");
    !has_effect && value.children.iter().all(is_harmless)
}

/// The local variable of which `node` is a part, unless a pointer or a reference lies between them.
fn local_root<'a>(node: &Node<'a>) -> Option<Entity<'a>> {
    let core = node.core();
    match core.kind {
        EntityKind::DeclRefExpr => core
            .entity
            .get_reference()
            .filter(|it| !names::is_lasting(*it) && it.get_type().is_some_and(|it| !points(it))),
        EntityKind::MemberRefExpr | EntityKind::ArraySubscriptExpr => {
            let base = core.children.first()?.core();
            local_root(base).filter(|_| base.entity.get_type().is_some_and(|it| !points(it)))
        }
        _ => None,
    }
}

/// Whether a type leads to data elsewhere.
fn points(of: clang::Type) -> bool {
    of.get_canonical_type().get_pointee_type().is_some() && !super::types::is_handler(of)
}
