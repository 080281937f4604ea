//! The local variables that may hold a connection's state, as in
//!
//! ```c
//! enum phase phase = GREETING;
//! while (read(client, line, size) > 0) { ... phase = LOGGED_IN; ... }
//! ```
//!
//! Whether such a loop does serve a connection shows only when it runs.

use clang::{Entity, EntityKind};
use rustc_hash::FxHashSet;

use super::tree::Node;
use super::{names, types};

/// The locals of `body` that are declared before a serving loop, and either are structs or are
/// assigned in it as a state would be.
pub(super) fn kept<'a>(body: &Node<'a>) -> FxHashSet<Entity<'a>> {
    use EntityKind::*;
    let (mut kept, mut counters) = (FxHashSet::default(), FxHashSet::default());
    body.walk(&mut |node| {
        if let (UnaryOperator, b"++" | b"--", [it])
        | (CompoundAssignOperator, b"+=" | b"-=", [it, _]) =
            (node.kind, node.operator, &node.children[..])
        {
            counters.extend(it.declaration());
        }
        let Some(span) = node.span().filter(|_| may_serve(node)) else { return };
        let is_outer = |local: &Entity| {
            let offset = local.get_location().map(|it| it.get_file_location().offset as usize);
            matches!(local.get_kind(), VarDecl | ParmDecl)
                && !names::is_lasting(*local)
                && offset.is_some_and(|offset| offset < span.start)
        };
        node.walk(&mut |inner| {
            let local = match (inner.kind, inner.operator, &inner.children[..]) {
                (BinaryOperator, b"=", [left, right]) if is_like_state(left, right) => left,
                (CompoundAssignOperator, b"|=" | b"&=" | b"^=", [left, right])
                    if right.is_constant() =>
                {
                    left
                }
                (DeclRefExpr, ..) if inner.entity.get_type().is_some_and(types::is_record) => inner,
                _ => return,
            };
            // An array's element is most often a byte of a buffer.
            let is_whole = local.core().kind == DeclRefExpr;
            kept.extend(local.declaration().filter(|it| is_whole && is_outer(it)));
        });
    });
    &kept - &counters
}

/// A loop that calls something, and does not count its rounds.
fn may_serve(node: &Node) -> bool {
    use EntityKind::*;
    let has = |node: &Node, wanted: fn(&Node) -> bool| {
        let mut found = false;
        node.walk(&mut |inner| found |= wanted(inner));
        found
    };
    let counts = |it: &Node| matches!(it.operator, b"++" | b"--" | b"+=" | b"-=");
    let is_open = match (node.kind, node.children.split_last()) {
        (WhileStmt | ForStmt, Some((_, head))) => !head.iter().any(|it| has(it, counts)),
        // A macro's `do { } while (0)` is no loop.
        (DoStmt, Some((condition, _))) => {
            !has(condition, counts) && types::value(condition.entity) != Some(0)
        }
        _ => false,
    };
    is_open && has(node, |it| it.kind == CallExpr)
}

fn is_like_state(left: &Node, right: &Node) -> bool {
    let is_choice = |node: &Node| {
        let core = node.core();
        core.kind == EntityKind::ConditionalOperator
            && core.children.iter().skip(1).any(Node::is_constant)
    };
    left.entity.get_type().is_some_and(|held| {
        types::enumeration(held).is_some()
            || types::is_handler(held)
            || types::integer(held)
                .is_some_and(|it| it == types::BOOL || right.is_constant() || is_choice(right))
    })
}
