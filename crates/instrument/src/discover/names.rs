//! Names for declarations, the same in every file that sees them and with every libclang.

use clang::{Entity, EntityKind, Linkage, StorageClass, Type};
use rustc_hash::FxHashMap;

use super::tree::is_function;

#[derive(Default)]
pub(super) struct Names<'a>(FxHashMap<Entity<'a>, String>);

impl<'a> Names<'a> {
    /// `Struct.field`, `space::global` or `file:static`. Functions and types are named as globals.
    pub fn of(&mut self, declaration: Entity<'a>) -> String {
        if let Some(name) = self.0.get(&declaration) {
            return name.clone();
        }
        let name = self.make(declaration);
        self.0.insert(declaration, name.clone());
        name
    }

    fn make(&mut self, declaration: Entity<'a>) -> String {
        use EntityKind::*;
        let kind = declaration.get_kind();
        let mut parent = declaration.get_semantic_parent();
        while let Some(block) =
            parent.filter(|it| matches!(it.get_kind(), LinkageSpec | UnexposedDecl))
        {
            parent = block.get_semantic_parent();
        }
        let scope = parent.filter(|it| is_scope(*it)).map(|it| self.of(it)).unwrap_or_default();
        let join = |separator: &str, name: &str| match (&*scope, name) {
            ("", only) | (only, "") => only.to_owned(),
            _ => format!("{scope}{separator}{name}"),
        };
        match own_name(declaration) {
            Some(name) if kind == FieldDecl => join(".", &name),
            Some(name)
                if kind == VarDecl
                    && parent.is_some_and(is_function)
                    && !is_extern(declaration) =>
            {
                let function = parent.and_then(own_name).unwrap_or_default();
                format!("{}:{function}.{name}", file_name(declaration))
            }
            Some(name) if parent.is_some_and(is_function) => name,
            Some(name)
                if matches!(kind, VarDecl | FunctionDecl)
                    && declaration.get_linkage() == Some(Linkage::Internal) =>
            {
                format!("{}:{}", file_name(declaration), join("::", &name))
            }
            Some(name) => join("::", &name),
            None if kind == Namespace => scope,
            // A type without a name goes by the first thing that is declared with it.
            None => {
                let siblings = declaration.get_lexical_parent().map(|it| it.get_children());
                let holder = siblings.unwrap_or_default().into_iter().find(|sibling| {
                    matches!(sibling.get_kind(), FieldDecl | VarDecl | TypedefDecl)
                        && own_name(*sibling).is_some()
                        && sibling.get_type().and_then(innermost) == Some(declaration)
                });
                match holder {
                    Some(holder) => self.of(holder),
                    None if kind == EnumDecl || scope.is_empty() => {
                        let first = declaration.get_child(0).and_then(own_name).unwrap_or_default();
                        format!("{}:({first})", file_name(declaration))
                    }
                    None => scope,
                }
            }
        }
    }
}

/// Whether this is a field, or a variable that outlasts a call.
pub(super) fn is_lasting(declaration: Entity) -> bool {
    match declaration.get_kind() {
        EntityKind::FieldDecl => true,
        EntityKind::VarDecl => {
            !declaration.get_semantic_parent().is_some_and(is_function)
                || declaration.get_storage_class() == Some(StorageClass::Static)
                || declaration.get_tls_kind().is_some()
                || is_extern(declaration)
        }
        _ => false,
    }
}

/// The identifier in the declaration, or a type's typedef if it has no tag.
pub(super) fn own_name(declaration: Entity) -> Option<String> {
    use EntityKind::*;
    let is_made_up = |name: &String| {
        name.contains("(unnamed") || name.contains("(anonymous") || name.contains("(lambda")
    };
    let name = declaration.get_name().or_else(|| {
        // Later versions do this themselves.
        let is_type =
            matches!(declaration.get_kind(), StructDecl | UnionDecl | ClassDecl | EnumDecl);
        let name = declaration.get_type().filter(|_| is_type)?.get_display_name();
        let name = name.replace("(anonymous namespace)", "");
        name.rsplit("::").next().filter(|_| !is_made_up(&name)).map(String::from)
    });
    name.filter(|name| !is_made_up(name))
}

fn is_extern(declaration: Entity) -> bool {
    declaration.get_storage_class() == Some(StorageClass::Extern)
}

fn is_scope(entity: Entity) -> bool {
    use EntityKind::*;
    matches!(
        entity.get_kind(),
        Namespace
            | StructDecl
            | UnionDecl
            | ClassDecl
            | ClassTemplate
            | ClassTemplatePartialSpecialization
    )
}

/// The declaration of a type, or of what it points to or is an array of.
fn innermost(of: Type<'_>) -> Option<Entity<'_>> {
    let of = of.get_canonical_type();
    of.get_pointee_type().or(of.get_element_type()).map_or(of.get_declaration(), innermost)
}

fn file_name(declaration: Entity) -> String {
    let path =
        declaration.get_location().map(|it| it.get_presumed_location().0).unwrap_or_default();
    path.rsplit('/').next().unwrap_or_default().to_owned()
}
