//! A function's syntax tree, from the preprocessed text and the original together.

use std::ops::Range;

use clang::{Entity, EntityKind, EntityVisitResult};

/// The functions with bodies under `root`, except those of system headers.
pub(super) fn functions(root: Entity<'_>) -> Vec<Entity<'_>> {
    let mut found = Vec::new();
    root.visit_children(|entity, _| {
        if entity.is_in_system_header() {
            EntityVisitResult::Continue
        } else if is_function(entity) {
            found.extend(entity.is_definition().then_some(entity));
            EntityVisitResult::Continue
        } else if entity.get_kind() == EntityKind::LambdaExpr {
            found.push(entity);
            EntityVisitResult::Continue
        } else {
            EntityVisitResult::Recurse
        }
    });
    found
}

pub(super) fn is_function(entity: Entity) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        FunctionDecl | Method | Constructor | Destructor | ConversionFunction | FunctionTemplate
    )
}

pub(super) struct Function<'a> {
    pub entity: Entity<'a>,
    /// None if it is defaulted or deleted.
    pub body: Option<Node<'a>>,
}

impl<'a> Function<'a> {
    pub fn new(entity: Entity<'a>, twin: Entity<'a>, text: &'a [u8]) -> Self {
        // An assignment outside the body is part of a signature, and must stay as it is.
        let body = |function: Entity<'a>| {
            function.get_children().into_iter().rfind(|child| {
                matches!(child.get_kind(), EntityKind::CompoundStmt | EntityKind::TryStmt)
            })
        };
        Self { entity, body: body(entity).map(|it| Node::new(it, body(twin), text)) }
    }
}

pub(super) struct Node<'a> {
    pub entity: Entity<'a>,
    /// The same node in the original, unless the trees differ here.
    pub twin: Option<Entity<'a>>,
    pub kind: EntityKind,
    /// The spelling of a unary or binary operator, which libclang 14 does not tell.
    pub operator: &'a [u8],
    pub children: Vec<Node<'a>>,
}

impl<'a> Node<'a> {
    fn new(entity: Entity<'a>, twin: Option<Entity<'a>>, text: &'a [u8]) -> Self {
        let kind = entity.get_kind();
        let twin = twin.filter(|twin| twin.get_kind() == kind);
        let children = entity.get_children();
        let twins = twin.map(|twin| twin.get_children()).filter(|it| it.len() == children.len());
        let children = (children.into_iter().enumerate())
            .map(|(index, child)| Self::new(child, twins.as_ref().map(|it| it[index]), text))
            .collect();
        let mut node = Self { entity, twin, kind, operator: b"", children };
        node.operator = node.find_operator(text).unwrap_or_default();
        node
    }

    fn find_operator(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        let between = match (self.kind, &self.children[..]) {
            (EntityKind::BinaryOperator | EntityKind::CompoundAssignOperator, [left, right]) => {
                left.span()?.end..right.span()?.start
            }
            (EntityKind::UnaryOperator, [operand]) => {
                let (whole, operand) = (self.span()?, operand.span()?);
                if whole.start < operand.start {
                    whole.start..operand.start
                } else {
                    operand.end..whole.end
                }
            }
            _ => return None,
        };
        let mut lines = text.get(between)?.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        lines.find(|line| !line.is_empty() && !line.starts_with(b"#"))
    }

    /// Where it is in the preprocessed text.
    pub fn span(&self) -> Option<Range<usize>> {
        let range = self.entity.get_range()?;
        let [start, end] =
            [range.get_start(), range.get_end()].map(|it| it.get_file_location().offset);
        Some(start as usize..end as usize)
    }

    /// What is inside, if this is only parentheses or a cast.
    pub fn inner(&self) -> Option<&Self> {
        use EntityKind::*;
        match self.kind {
            ParenExpr | UnexposedExpr if self.children.len() == 1 => self.children.first(),
            CStyleCastExpr | StaticCastExpr | FunctionalCastExpr => self.children.last(),
            _ => None,
        }
    }

    /// This node, and each [`inner`](Self::inner) one.
    pub fn layers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |node| node.inner())
    }

    /// Without parentheses and casts.
    pub fn core(&self) -> &Self {
        self.layers().last().unwrap_or(self)
    }

    /// The declaration that this names. An array's element stands for the array.
    pub fn declaration(&self) -> Option<Entity<'a>> {
        let core = self.core();
        match core.kind {
            EntityKind::DeclRefExpr | EntityKind::MemberRefExpr => core.entity.get_reference(),
            EntityKind::ArraySubscriptExpr => {
                let array = core.children.first()?.core();
                // A pointer's elements are a buffer's bytes.
                array.entity.get_type()?.get_canonical_type().get_size()?;
                array.declaration()
            }
            _ => None,
        }
    }

    /// Whether it is made of literals and named constants alone.
    pub fn is_constant(&self) -> bool {
        use EntityKind::*;
        let core = self.core();
        match core.kind {
            IntegerLiteral | CharacterLiteral | BoolLiteralExpr => true,
            UnaryOperator | BinaryOperator => core.children.iter().all(Self::is_constant),
            DeclRefExpr | MemberRefExpr => core.entity.get_reference().is_some_and(|it| {
                it.get_kind() == EnumConstantDecl
                    || (it.get_kind() == VarDecl
                        && it.get_type().is_some_and(|it| it.is_const_qualified())
                        && core.entity.evaluate().is_some())
            }),
            _ => false,
        }
    }

    /// Calls `visit` on this node and all below it.
    pub fn walk<'n>(&'n self, visit: &mut impl FnMut(&'n Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.walk(visit));
    }
}
