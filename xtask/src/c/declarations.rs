//! What the Rust of the C libraries exports, written as C. It is compiled against the header, and recorded in `api/`.

use std::fs;

use anyhow::{Context, Result, bail};
use quote::ToTokens;
use syn::{
    FnArg, GenericArgument, Item, PathArguments, PointerMutability, ReturnType, Type, Visibility,
};

use crate::shell::workspace;

const FILES: [&str; 6] = ["counters", "fibers", "reports", "scopes", "setup", "status"];

#[derive(Debug)]
enum Export {
    Constant {
        name: String,
        value: String,
    },
    Function {
        name: String,
        prototype: String,
    },
    /// One with `#[repr(C)]` that is not opaque, and its fields' names and declarations.
    Structure {
        name: String,
        fields: Vec<(String, String)>,
    },
}

pub fn functions_in(files: &[&str]) -> Result<Vec<String>> {
    let name = |export: Export| match export {
        Export::Function { name, .. } => Some(name),
        _ => None,
    };
    Ok(exports(files)?.into_iter().filter_map(name).collect())
}

/// A line for each thing that a program can rely on, the header's macros included.
pub fn snapshot() -> Result<String> {
    let mut lines = Vec::new();
    for export in exports(&FILES)? {
        match export {
            Export::Constant { name, value } => lines.push(format!("#define {name} {value}")),
            Export::Function { prototype, .. } => lines.push(prototype),
            Export::Structure { name, fields } => {
                let numbered = fields.iter().enumerate();
                lines.extend(numbered.map(|(position, (_, field))| {
                    format!("struct {name}, field {position}: {field}")
                }));
            }
        }
    }
    for line in header()?.lines() {
        let Some((name, rest)) =
            line.strip_prefix("#define ").and_then(|line| line.split_once(['(', ' ']))
        else {
            continue;
        };
        match rest.split_once(')') {
            _ if name.ends_with('_') => {}
            Some(_) if rest.starts_with('{') => lines.push(format!("#define {name} {{...}}")),
            Some((parameters, _)) => lines.push(format!("#define {name}({parameters})")),
            None => lines.push(format!("#define {name} {rest}")),
        }
    }
    lines.sort();
    lines.dedup();
    Ok(lines.into_iter().map(|line| line + "\n").collect())
}

pub fn header() -> Result<String> {
    Ok(fs::read_to_string(workspace().join("c/include/bareperf.h"))?)
}

/// A C11 file that compiles only if the header agrees with the Rust.
pub fn assertions() -> Result<String> {
    let mut text = String::from("#include <bareperf.h>\n");
    let assert = |condition: String| {
        format!("_Static_assert({condition}, \"the header differs from the Rust\");\n")
    };
    for export in exports(&FILES)? {
        match export {
            Export::Constant { name, value } => text += &assert(format!("{name} == {value}")),
            // The first line fails if the header lacks it, and the second if it has another type there.
            Export::Function { name, prototype } => {
                text += &format!("{}{prototype}\n", assert(format!("sizeof &{name}")))
            }
            Export::Structure { name, fields } => {
                let body: String = fields.iter().map(|(_, field)| format!("{field}; ")).collect();
                text += &format!("typedef struct {{ {body}}} rust_{name};\n");
                text += &assert(format!("sizeof({name}) == sizeof(rust_{name})"));
                for (field, _) in &fields {
                    let [ours, theirs] = ["", "rust_"]
                        .map(|side| format!("__typeof__((({side}{name} *)0)->{field})"));
                    text += &assert(format!("__builtin_types_compatible_p({ours}, {theirs})"));
                    text += &assert(format!(
                        "offsetof({name}, {field}) == offsetof(rust_{name}, {field})"
                    ));
                }
            }
        }
    }
    Ok(text)
}

fn exports(files: &[&str]) -> Result<Vec<Export>> {
    let mut exports = Vec::new();
    for file in files {
        let source = fs::read_to_string(workspace().join(format!("c/src/{file}.rs")))?;
        for item in syn::parse_file(&source)?.items {
            exports.extend(export(item).with_context(|| format!("in c/src/{file}.rs"))?);
        }
    }
    Ok(exports)
}

fn export(item: Item) -> Result<Option<Export>> {
    let is_public = |visibility: &Visibility| matches!(visibility, Visibility::Public(_));
    Ok(Some(match item {
        Item::Const(constant) if is_public(&constant.vis) => Export::Constant {
            name: constant.ident.to_string(),
            value: constant.expr.to_token_stream().to_string(),
        },
        Item::Fn(function) if is_public(&function.vis) => {
            let name = function.sig.ident.to_string();
            let parameters = function.sig.inputs.iter().filter_map(|input| match input {
                FnArg::Typed(typed) => Some(&*typed.ty),
                FnArg::Receiver(_) => None,
            });
            Export::Function {
                prototype: signature(&name, parameters, &function.sig.output)? + ";",
                name,
            }
        }
        Item::Struct(structure)
            if structure.attrs.iter().any(|attribute| attribute.path().is_ident("repr"))
                && structure.fields.iter().all(|field| is_public(&field.vis)) =>
        {
            let mut fields = Vec::new();
            for field in &structure.fields {
                let name = field.ident.to_token_stream().to_string();
                fields.push((name.clone(), declare(&field.ty, &name)?));
            }
            Export::Structure { name: structure.ident.to_string(), fields }
        }
        _ => return Ok(None),
    }))
}

fn signature<'a>(
    name: &str,
    parameters: impl Iterator<Item = &'a Type>,
    result: &ReturnType,
) -> Result<String> {
    let parameters =
        parameters.map(|parameter| declare(parameter, "")).collect::<Result<Vec<String>>>()?;
    let call = format!(
        "{name}({})",
        if parameters.is_empty() { "void".into() } else { parameters.join(", ") }
    );
    match result {
        ReturnType::Default => Ok(format!("void {call}")),
        ReturnType::Type(_, result) => declare(result, &call),
    }
}

/// C builds a declaration outwards from the name.
fn declare(of: &Type, name: &str) -> Result<String> {
    match of {
        Type::Ptr(pointer) if matches!(pointer.mutability, PointerMutability::Const(_)) => {
            declare(&pointer.elem, &format!("const *{name}"))
        }
        Type::Ptr(pointer) => declare(&pointer.elem, &format!("*{name}")),
        Type::Array(array) => {
            declare(&array.elem, &format!("{name}[{}]", array.len.to_token_stream()))
        }
        Type::FnPtr(function) => signature(
            &format!("(*{name})"),
            function.inputs.iter().map(|input| &input.ty),
            &function.output,
        ),
        Type::Path(path) => {
            let last = path.path.segments.last().context("an empty path")?;
            let inner = match &last.arguments {
                PathArguments::AngleBracketed(arguments) => arguments.args.first(),
                _ => None,
            };
            let rust = last.ident.to_string();
            let in_c = match (rust.as_str(), inner) {
                ("AtomicPtr", Some(GenericArgument::Type(inner))) => {
                    return declare(inner, &format!("*{name}"));
                }
                ("Option" | "MaybeUninit", Some(GenericArgument::Type(inner))) => {
                    return declare(inner, name);
                }
                ("Status" | "c_int", _) => "int",
                ("c_uint", _) => "unsigned",
                ("c_char", _) => "char",
                ("c_void", _) => "void",
                ("usize", _) => "size_t",
                ("u32", _) => "uint32_t",
                ("u64", _) => "uint64_t",
                (own, None) if own.starts_with("bareperf_") => own,
                _ => bail!("{rust} has no name in C"),
            };
            Ok(format!("{in_c} {name}").trim_end().to_owned())
        }
        _ => bail!("{} has no name in C", of.to_token_stream()),
    }
}
