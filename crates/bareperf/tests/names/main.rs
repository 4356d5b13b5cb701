//! Names against copies of sysfs and hand-made trees. Nothing is opened.

mod errors;
mod grammar;
mod like_perf;

use std::collections::{BTreeMap, BTreeSet};

use bareperf::*;

fn data(path: &str) -> String {
    format!("{}/../../tests/data/{path}", env!("CARGO_MANIFEST_DIR"))
}

#[allow(clippy::result_large_err)]
fn on(machine: &str, list: &str) -> Result<EventList, NameError> {
    Names::in_tree(&Sysfs::with_pmus(&data(&format!("pmus/{machine}")))).list(list)
}

/// Files by path. Those of tracefs start with `tracing/`.
struct Files(BTreeMap<String, String>);

impl Files {
    fn new(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|(path, text)| (path.to_string(), format!("{text}\n"))).collect())
    }

    fn path(root: Root, path: &[&str]) -> String {
        let top = if root == Root::Pmus { "" } else { "tracing/" };
        path.iter().fold(top.to_owned(), |path, component| path + component + "/")
    }

    #[allow(clippy::result_large_err)]
    fn resolve(&self, list: &str) -> Result<EventList, NameError> {
        Names::in_tree(self).list(list)
    }
}

impl Tree for Files {
    fn read<'b>(
        &self,
        root: Root,
        path: &[&str],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], TreeError> {
        let text =
            self.0.get(Self::path(root, path).trim_end_matches('/')).ok_or(TreeError::NotFound)?;
        let filled = buffer.get_mut(..text.len()).ok_or(TreeError::TooLong)?;
        filled.copy_from_slice(text.as_bytes());
        Ok(filled)
    }

    fn list(
        &self,
        root: Root,
        path: &[&str],
        visit: &mut dyn FnMut(&str),
    ) -> Result<(), TreeError> {
        let prefix = Self::path(root, path);
        let names: BTreeSet<_> = self
            .0
            .keys()
            .filter_map(|file| file.strip_prefix(&prefix)?.split('/').next())
            .collect();
        names.iter().for_each(|name| visit(name));
        if names.is_empty() { Err(TreeError::NotFound) } else { Ok(()) }
    }
}

fn names(list: &EventList) -> Vec<&str> {
    list.iter().map(NamedEvent::name).collect()
}
