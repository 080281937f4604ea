//! Collects a file's facts, and the assignments to wrap.

use std::ops::Range;

use clang::{Entity, EntityKind, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use statewalk_model::states::key;
use statewalk_model::states::record::{Fact, Record};

use super::edit::{Form, Wrap, Wraps};
use super::macros::Macros;
use super::names::{self, Names};
use super::places::{self, Place};
use super::tree::{Function, Node, is_function};
use super::{locals, types};

pub(super) struct Survey<'a> {
    pub record: Record,
    pub wraps: Wraps,
    text: &'a [u8],
    is_cxx: bool,
    names: Names<'a>,
    macros: Macros,
    enums: FxHashSet<Entity<'a>>,
    /// The locals of the function at hand that may outlast a message.
    kept: FxHashSet<Entity<'a>>,
}

/// What is known inside one function.
struct Scope<'n, 'a> {
    name: String,
    /// As a fact's subject, its parameters and its result start with this.
    id: String,
    parameters: Vec<Entity<'a>>,
    /// What each local is assigned, and in which statement.
    locals: FxHashMap<Entity<'a>, Vec<(&'n Node<'a>, &'n Node<'a>)>>,
}

impl<'a> Survey<'a> {
    pub fn new(text: &'a [u8], is_cxx: bool) -> Self {
        let (record, wraps, names, macros, enums, kept) = Default::default();
        Self { record, wraps, text, is_cxx, names, macros, enums, kept }
    }

    pub fn function(&mut self, function: &Function<'a>) {
        let Some(body) = &function.body else { return };
        let id = if is_function(function.entity) {
            self.names.of(function.entity)
        } else {
            "lambda".into()
        };
        let is_static =
            function.entity.get_kind() == EntityKind::FunctionDecl && !id.contains("::");
        let name =
            if is_static { id.rsplit(':').next().unwrap_or_default() } else { &id }.to_owned();
        let mut parameters = function.entity.get_children();
        parameters.retain(|it| it.get_kind() == EntityKind::ParmDecl);
        let mut scope = Scope { name, id, parameters, locals: FxHashMap::default() };
        body.walk(&mut |node| {
            let assigned = match (node.kind, node.operator, &node.children[..]) {
                (EntityKind::BinaryOperator, b"=", [left, right]) => {
                    left.declaration().zip(Some(right))
                }
                (EntityKind::VarDecl, _, [.., value]) if value.entity.is_expression() => {
                    Some((node.entity, value))
                }
                _ => None,
            };
            if let Some((local, value)) = assigned.filter(|(it, _)| !names::is_lasting(*it)) {
                scope.locals.entry(local).or_default().push((value, node));
            }
        });
        self.kept = locals::kept(body);
        body.walk(&mut |node| self.node(node, &scope));
    }

    /// The variable that `node` names, if that may outlast a message.
    fn lasting(&self, node: &Node<'a>) -> Option<Entity<'a>> {
        node.declaration().filter(|it| {
            (names::is_lasting(*it) || self.kept.contains(it)) && !it.is_in_system_header()
        })
    }

    fn node(&mut self, node: &Node<'a>, scope: &Scope<'_, 'a>) {
        use EntityKind::*;
        match (node.kind, node.operator, &node.children[..]) {
            (BinaryOperator, b"=", [left, right]) => {
                self.assignment(node, left, right, scope);
            }
            (VarDecl, _, [.., value])
                if self.kept.contains(&node.entity) && value.entity.is_expression() =>
            {
                let name = self.names.of(node.entity);
                self.flow(&name, value, node, scope);
            }
            (CompoundAssignOperator, b"|=" | b"&=" | b"^=", [left, right]) => {
                self.note(left, Fact::Arithmetic);
                self.note(right, Fact::Arithmetic);
                self.masking(node, left, right, scope);
            }
            (BinaryOperator, b"&" | b"|", [left, right]) => {
                for (word, mask) in [(left, right), (right, left)] {
                    self.note(word, Fact::Arithmetic);
                    self.bits(word, mask, node);
                }
            }
            (BinaryOperator, b"==" | b"!=", [left, right]) => {
                self.comparison(left, right, node, scope);
                self.comparison(right, left, node, scope);
            }
            (BinaryOperator, b"&&" | b"||", operands) | (UnaryOperator, b"!", operands) => {
                operands.iter().for_each(|it| self.note(it, Fact::Tested(scope.name.clone())));
            }
            (BinaryOperator, b"<" | b">" | b"<=" | b">=" | b",", _) => {}
            (BinaryOperator | CompoundAssignOperator, _, operands)
            | (UnaryOperator, b"++" | b"--" | b"~" | b"-", operands) => {
                operands.iter().for_each(|it| self.note(it, Fact::Arithmetic));
            }
            (IfStmt | WhileStmt | ConditionalOperator, _, [condition, ..])
            | (DoStmt, _, [.., condition]) => {
                self.note(condition, Fact::Tested(scope.name.clone()));
            }
            (SwitchStmt, _, [.., subject, body]) => self.cases(subject, body, scope),
            (CallExpr, _, _) => _ = self.call(node, scope),
            (ReturnStmt, _, [value])
                if value.entity.get_type().and_then(types::integer).is_some() =>
            {
                // A getter's callers do the testing.
                self.note(value, Fact::Tested(scope.name.clone()));
                self.flow(&format!("{}()", scope.id), value, node, scope);
            }
            _ => {}
        }
    }

    fn assignment(
        &mut self,
        node: &Node<'a>,
        left: &Node<'a>,
        right: &Node<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Option<()> {
        let declaration = self.lasting(left)?;
        let mut held = left.entity.get_type()?;
        if types::is_handler(held) {
            let name = self.site_before(node, declaration, (left, right), scope)?;
            self.record.add(&name, Fact::Handler);
            return Some(());
        } else if types::is_atomic(held) {
            let mut conversions = right.layers().filter_map(|it| it.entity.get_type());
            held = conversions.find(|it| !types::is_atomic(*it))?;
        } else if node.kind == EntityKind::CallExpr {
            return None;
        }
        let (integer, enumeration) = (types::integer(held), types::enumeration(held));
        // `0` may be a null pointer for all that a template knows, and a call would make it an int.
        let is_generic = types::is_parameter(held)
            && right.declaration().is_some_and(|it| {
                !is_function(it)
                    && it.get_kind() != EntityKind::OverloadedDeclRef
                    && !may_lack_an_address(it)
            });
        let span = right
            .span()
            .filter(|span| !span.is_empty() && self.text.get(span.start) != Some(&b'{'))?;
        if integer.is_none() && !is_generic {
            return None;
        }

        let integer = integer.filter(|_| !(self.is_cxx && enumeration.is_some()));
        let is_unsigned = held.get_canonical_type().is_unsigned_integer();
        let bits = declaration.get_bit_field_width().filter(|bits| is_unsigned && *bits < 64);
        let place = self.place(left, declaration).unwrap_or(Place::UNKNOWN);
        let name =
            self.site(node, declaration, span, (Form::Value { integer, bits }, place), scope)?;
        // `word = word | FLAG`
        if let (b"|" | b"&" | b"^", [word, _]) = (right.core().operator, &right.core().children[..])
            && word.declaration() == Some(declaration)
        {
            self.record.add(&name, Fact::Masked);
        }
        if let Some(enumeration) = enumeration {
            let id = self.enumeration(enumeration, Some(held));
            self.record.add(&name, Fact::Holds(id));
        } else if integer == Some(types::BOOL) {
            self.record.add(&name, Fact::Truth);
        } else {
            self.flow(&name, right, node, scope);
        }
        Some(())
    }

    /// Takes `word |= FLAG` and its like.
    fn masking(
        &mut self,
        node: &Node<'a>,
        word: &Node<'a>,
        mask: &Node<'a>,
        scope: &Scope<'_, 'a>,
    ) -> Option<()> {
        let declaration = self.lasting(word)?;
        let held = word.entity.get_type()?;
        types::integer(held).filter(|it| *it != types::BOOL)?;
        // A setter gets its flag as a parameter. Other masks are those of hashes and bitmaps.
        let core = mask.core();
        let operand = if core.operator == b"~" { core.children.first()? } else { core };
        let is_passed = operand.declaration().is_some_and(|it| scope.parameters.contains(&it));
        if !self.bits(word, mask, node) && !is_passed {
            return None;
        }
        let name = self.site_before(node, declaration, (word, mask), scope)?;
        self.record.add(&name, Fact::Masked);
        Some(())
    }

    /// Records the named bits in `mask` as those of `word`. Tells whether there are any.
    fn bits(&mut self, word: &Node<'a>, mask: &Node<'a>, user: &Node<'a>) -> bool {
        let Some(name) = self.variable(word) else { return false };
        let (mut pending, mut has_any) = (vec![(mask, user)], false);
        while let Some((mask, user)) = pending.pop() {
            let core = mask.core();
            if mask.is_constant()
                && let Fact::Named(value, bit) = self.constant(mask, user)
                // The top bit of an `int` may have been extended.
                && (value.count_ones() == 1 || value == i32::MIN.into())
            {
                self.record.add(&name, Fact::Bit(value.trailing_zeros(), bit));
                has_any = true;
            } else if matches!(core.operator, b"|" | b"~" | b"&" | b"*")
                || core.kind == EntityKind::ConditionalOperator
            {
                let skipped = usize::from(core.kind == EntityKind::ConditionalOperator);
                pending.extend(core.children.iter().skip(skipped).map(|child| (child, core)));
            }
        }
        has_any
    }

    fn place(&self, left: &Node<'a>, declaration: Entity<'a>) -> Option<Place> {
        Place::of(left, declaration, self.text, |local| self.kept.iter().any(|it| *it == local))
    }

    /// Has the assignment `node` log what its variable holds before it. statewalk reads the new value.
    fn site_before(
        &mut self,
        node: &Node<'a>,
        declaration: Entity<'a>,
        (left, right): (&Node<'a>, &Node<'a>),
        scope: &Scope<'_, 'a>,
    ) -> Option<String> {
        let span = node.span().filter(|_| places::is_harmless(right))?;
        let place = self.place(left, declaration).filter(Place::is_known)?;
        let form = Form::Before(places::source(left, self.text)?);
        self.site(node, declaration, span, (form, place), scope)
    }

    /// Has `span` log the assignment `node`, and gives the name of its variable.
    fn site(
        &mut self,
        node: &Node<'a>,
        declaration: Entity<'a>,
        span: Range<usize>,
        (form, place): (Form, Place),
        scope: &Scope<'_, 'a>,
    ) -> Option<String> {
        let name = self.names.of(declaration);
        let (file, line, _) = node.entity.get_location()?.get_presumed_location();
        self.record.add(&name, Fact::Site(file, line, scope.name.clone()));
        if place.is_known() {
            self.record.add(&name, Fact::Placed);
        }
        self.wraps.insert((span.start, span.end), Wrap { key: key(&name), place, form });
        Some(name)
    }

    fn call(&mut self, node: &Node<'a>, scope: &Scope<'_, 'a>) -> Option<()> {
        let callee = node.entity.get_reference().filter(|it| is_function(*it))?;
        if let [left, _, right] = &node.children[..]
            && callee.get_name()? == "operator="
        {
            return self.assignment(node, left, right, scope);
        }
        if callee.is_in_system_header() {
            return None;
        }
        let id = self.names.of(callee);
        let first = node.children.len().checked_sub(node.entity.get_arguments()?.len())?;
        for (index, argument) in node.children[first..].iter().enumerate() {
            if argument.entity.get_type().and_then(types::integer).is_some() {
                self.flow(&format!("{id}({index})"), argument, node, scope);
            }
        }
        Some(())
    }

    fn cases(&mut self, subject: &Node<'a>, node: &Node<'a>, scope: &Scope<'_, 'a>) {
        if let (EntityKind::CaseStmt, [label, ..]) = (node.kind, &node.children[..]) {
            self.comparison(subject, label, node, scope);
        }
        if node.kind != EntityKind::SwitchStmt {
            node.children.iter().for_each(|child| self.cases(subject, child, scope));
        }
    }

    fn comparison(
        &mut self,
        subject: &Node<'a>,
        constant: &Node<'a>,
        user: &Node<'a>,
        scope: &Scope<'_, 'a>,
    ) {
        // A local that is a copy of a variable stands for it.
        let copied = subject.declaration().and_then(|it| scope.locals.get(&it));
        let subject = match copied.map(Vec::as_slice) {
            Some([(value, _)]) if self.lasting(subject).is_none() => value,
            _ => subject,
        };
        if self.lasting(subject).is_some() && constant.is_constant() {
            match self.constant(constant, user) {
                Fact::Named(value, name) => self.note(subject, Fact::Compared(value, name)),
                _ => self.note(subject, Fact::Tested(scope.name.clone())),
            }
        }
    }

    /// Records `fact` if `node` is a variable that could be a state.
    fn note(&mut self, node: &Node<'a>, fact: Fact<String>) {
        if let Some(name) = self.variable(node) {
            self.record.add(&name, fact);
        }
    }

    fn variable(&mut self, node: &Node<'a>) -> Option<String> {
        let declaration = self.lasting(node)?;
        let held = node.core().entity.get_type()?;
        let is_state = declaration.get_type().is_some_and(|it| !it.is_const_qualified())
            && (types::integer(held).is_some() || types::is_atomic(held));
        is_state.then(|| self.names.of(declaration))
    }

    /// Records where the values that `subject` gets from `value` come from.
    fn flow(&mut self, subject: &str, value: &Node<'a>, user: &Node<'a>, scope: &Scope<'_, 'a>) {
        use EntityKind::*;
        let mut pending = vec![(value, user)];
        let mut followed = FxHashSet::default();
        while let Some((value, user)) = pending.pop() {
            let core = value.core();
            let own_type = core.entity.get_type();
            let fact = match (core.kind, core.operator, &core.children[..]) {
                _ if value.is_constant() => {
                    let parent = value.declaration().and_then(|it| it.get_semantic_parent());
                    if let Some(enumeration) =
                        parent.filter(|it| it.get_kind() == EnumDecl && !it.is_in_system_header())
                    {
                        let id = self.enumeration(enumeration, None);
                        self.record.add(subject, Fact::Borrows(id));
                    }
                    self.constant(value, user)
                }
                (ConditionalOperator, _, [_, first, second]) => {
                    pending.extend([(first, core), (second, core)]);
                    continue;
                }
                (BinaryOperator, b"=" | b",", [_, last]) => {
                    pending.push((last, core));
                    continue;
                }
                (
                    BinaryOperator,
                    b"==" | b"!=" | b"<" | b">" | b"<=" | b">=" | b"&&" | b"||",
                    _,
                )
                | (UnaryOperator, b"!", _) => Fact::Truth,
                (BinaryOperator, _, _) => Fact::Arithmetic,
                _ => {
                    if let Some(enumeration) = own_type.and_then(types::enumeration) {
                        Fact::Converted(self.enumeration(enumeration, own_type))
                    } else if let Some(name) = self.variable(core)
                        && core.declaration().is_some_and(names::is_lasting)
                    {
                        Fact::Copied(name)
                    } else if core.kind == CallExpr {
                        let callee = core
                            .entity
                            .get_reference()
                            .filter(|it| is_function(*it) && !it.is_in_system_header());
                        callee.map_or(Fact::Other, |it| {
                            Fact::Copied(format!("{}()", self.names.of(it)))
                        })
                    } else if let Some(local) = core.declaration() {
                        let values = scope.locals.get(&local);
                        if followed.insert(local) {
                            pending.extend(values.into_iter().flatten());
                        }
                        match scope.parameters.iter().position(|it| *it == local) {
                            Some(index) => Fact::Passed(format!("{}({index})", scope.id)),
                            // It may also be changed through a pointer.
                            None => Fact::Other,
                        }
                    } else {
                        Fact::Other
                    }
                }
            };
            self.record.add(subject, fact);
        }
    }

    fn constant(&mut self, node: &Node<'a>, user: &Node<'a>) -> Fact<String> {
        // With its conversions, it has the value that will be logged.
        let Some(value) = types::value(node.entity).or_else(|| types::value(node.core().entity))
        else {
            return Fact::Other;
        };
        let name = match node.declaration() {
            Some(declaration) => {
                declaration.get_name().filter(|_| !declaration.is_in_system_header())
            }
            None => self.macros.name(node, user),
        };
        let is_truth = |name: &str| {
            let last = name.rsplit('_').next().unwrap_or_default();
            ["true", "false"].iter().any(|word| last.eq_ignore_ascii_case(word))
        };
        match (name.filter(|name| !is_truth(name)), value) {
            (Some(name), _) => Fact::Named(value, name),
            (None, 0) => Fact::Zero,
            (None, 1) => Fact::Truth,
            (None, _) => Fact::Other,
        }
    }

    /// Records an enum, which was written as the type `written`, and gives its subject.
    fn enumeration(&mut self, enumeration: Entity<'a>, written: Option<Type<'a>>) -> String {
        let id = format!("enum {}", self.names.of(enumeration));
        if self.enums.insert(enumeration) {
            for (place, (value, name)) in types::constants(enumeration).into_iter().enumerate() {
                self.record.add(&id, Fact::Member(place as u32, value, name));
            }
        }
        let alias = written.and_then(|it| it.get_declaration());
        for name in [Some(enumeration), alias].into_iter().flatten().filter_map(names::own_name) {
            self.record.add(&id, Fact::Called(name));
        }
        id
    }
}

/// A constant in a class need not be defined anywhere, and a reference to it would then not link.
/// Integers are passed by value.
fn may_lack_an_address(declaration: Entity) -> bool {
    declaration.get_kind() == EntityKind::VarDecl
        && names::is_lasting(declaration)
        && declaration
            .get_type()
            .is_some_and(|it| it.is_const_qualified() && types::integer(it).is_none())
}
