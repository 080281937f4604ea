//! Guesses, from names alone, which enum an expression is.
//!
//! A wrong guess lists a site that logs nothing. The compiler decides what is logged.

use rustc_hash::FxHashMap;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Block, Expr, Field, ItemStatic, Member, Path, ReturnType, Signature, Stmt, Type, UnOp};

use super::sources::Source;

/// A type that is an enum or has one in it.
#[derive(Clone)]
pub(super) struct Guess {
    /// The enum's name, without its module.
    pub name: String,
    /// Whether the enum is behind a reference, or in a container such as a `Mutex` or a `Vec`.
    pub is_inside: bool,
}

#[derive(Default)]
pub(super) struct Types {
    /// The paths of the enums, by their names.
    enums: FxHashMap<String, Vec<String>>,
    /// The crate's fields, statics and results of functions, by their names.
    declared: FxHashMap<String, Guess>,
    /// Those of the function that is being read: its variables, and `Self`.
    pub locals: FxHashMap<String, Option<Guess>>,
    pub own: Option<String>,
}

impl Types {
    pub fn new(enums: &[String], sources: &[Source]) -> Self {
        let mut types = Self::default();
        for path in enums {
            let name = path.rsplit("::").next().unwrap_or(path);
            types.enums.entry(name.into()).or_default().push(path.clone());
        }
        sources.iter().for_each(|source| types.visit_file(&source.tree));
        types
    }

    /// The paths that `name` may stand for in `module`.
    pub fn paths(&self, name: &str, module: &str) -> Vec<String> {
        let (all, own) =
            (self.enums.get(name).cloned().unwrap_or_default(), format!("{module}::{name}"));
        if all.contains(&own) { vec![own] } else { all }
    }

    fn named(&self, name: &syn::Ident) -> Option<String> {
        let name = if name == "Self" { self.own.clone()? } else { name.unraw().to_string() };
        self.enums.contains_key(&name).then_some(name)
    }

    pub fn of_type(&self, held: &Type) -> Option<Guess> {
        struct Mention<'a>(&'a Types, Option<String>);
        impl Visit<'_> for Mention<'_> {
            fn visit_ident(&mut self, name: &syn::Ident) {
                self.1 = self.1.take().or_else(|| self.0.named(name));
            }
        }
        if let Type::Path(it) = held
            && let Some(name) = self.named(&it.path.segments.last()?.ident)
        {
            return Some(Guess { name, is_inside: false });
        }
        let mut mention = Mention(self, None);
        mention.visit_type(held);
        Some(Guess { name: mention.1?, is_inside: true })
    }

    pub fn of(&self, value: &Expr) -> Option<Guess> {
        let inside = |is_inside| move |guess| Guess { is_inside, ..guess };
        match value {
            Expr::Path(it) => self.of_path(&it.path),
            Expr::Struct(it) => self.of_path(&it.path),
            Expr::Call(it) => self.of(&it.func),
            Expr::Field(it) => match &it.member {
                Member::Named(name) => self.declared.get(&name.to_string()).cloned(),
                Member::Unnamed(_) => {
                    self.of(&it.base).filter(|it| it.is_inside).map(inside(false))
                }
            },
            // Methods such as `lock` and `unwrap` lead to the container's own contents.
            Expr::MethodCall(it) => self
                .declared
                .get(&it.method.to_string())
                .cloned()
                .or_else(|| self.of(&it.receiver).filter(|it| it.is_inside)),
            Expr::Unary(it) if matches!(it.op, UnOp::Deref(_)) => {
                self.of(&it.expr).map(inside(false))
            }
            Expr::Index(it) => self.of(&it.expr).map(inside(false)),
            Expr::Try(it) => self.of(&it.expr).map(inside(false)),
            Expr::Reference(it) => self.of(&it.expr).map(inside(true)),
            Expr::Await(it) => self.of(&it.base),
            Expr::Paren(it) => self.of(&it.expr),
            Expr::Block(it) => self.of_block(&it.block),
            Expr::If(it) => {
                self.of_block(&it.then_branch).or_else(|| self.of(&it.else_branch.as_ref()?.1))
            }
            Expr::Match(it) => it.arms.iter().find_map(|arm| self.of(&arm.body)),
            _ => None,
        }
    }

    fn of_block(&self, block: &Block) -> Option<Guess> {
        let Stmt::Expr(last, None) = block.stmts.last()? else { return None };
        self.of(last)
    }

    fn of_path(&self, path: &Path) -> Option<Guess> {
        let mut names = path.segments.iter().rev().map(|it| &it.ident);
        let last = names.next()?.to_string();
        match names.next().map(|owner| self.named(owner)) {
            Some(Some(name)) => Some(Guess { name, is_inside: false }),
            Some(None) => None,
            None if last == "self" => Some(Guess {
                name: self.own.clone().filter(|it| self.enums.contains_key(it))?,
                is_inside: true,
            }),
            None => {
                self.locals.get(&last).cloned().unwrap_or_else(|| self.declared.get(&last).cloned())
            }
        }
    }

    fn declare(&mut self, name: &syn::Ident, held: &Type) {
        self.declared.extend(self.of_type(held).map(|guess| (name.to_string(), guess)));
    }
}

impl<'tree> Visit<'tree> for Types {
    fn visit_field(&mut self, field: &'tree Field) {
        field.ident.iter().for_each(|name| self.declare(name, &field.ty));
    }

    fn visit_item_static(&mut self, item: &'tree ItemStatic) {
        self.declare(&item.ident, &item.ty);
    }

    fn visit_signature(&mut self, signature: &'tree Signature) {
        if let ReturnType::Type(_, result) = &signature.output {
            self.declare(&signature.ident, result);
        }
        visit::visit_signature(self, signature);
    }
}
