//! A sysfs and a tracefs in memory.

use std::collections::{BTreeMap, BTreeSet};

use bareperf::{EventList, NameError, Names, Root, Tree, TreeError};

/// Files by path. Those of tracefs start with `tracing/`.
#[derive(Debug)]
pub struct Files(pub BTreeMap<String, String>);

impl Files {
    /// Each text gets the newline that the kernel would give it.
    pub fn new(files: &[(&str, &str)]) -> Self {
        Self(files.iter().map(|(path, text)| (path.to_string(), format!("{text}\n"))).collect())
    }

    fn path(root: Root, path: &[&str]) -> String {
        let top = if root == Root::Pmus { "" } else { "tracing/" };
        path.iter().fold(top.to_owned(), |path, component| path + component + "/")
    }

    /// The events of a list.
    #[allow(clippy::result_large_err)]
    pub fn resolve(&self, list: &str) -> Result<EventList, NameError> {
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
