//! Reading JSON one entry at a time, within limits.
//!
//! A parsed value can take forty times the memory of its text. So a file is only split into its
//! entries, and each is parsed when its turn comes.

use std::fmt;
use std::path::Path;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::TableError;
use crate::definition::Entry;
use crate::file::{MAX_FILE_BYTES, read_text};

const MAX_ENTRY_BYTES: usize = 1 << 20;
const MAX_ENTRIES: usize = 500_000;
const MAX_TOTAL_BYTES: usize = 4 * MAX_FILE_BYTES as usize;

/// The outermost level of some JSON, with what lies inside it still as text.
pub(crate) enum Outline<'a> {
    List(Vec<&'a RawValue>),
    Object(Vec<(String, &'a RawValue)>),
    Other,
}

impl<'a> Outline<'a> {
    pub(crate) fn of(path: &Path, text: &'a str) -> Result<Self, TableError> {
        let outline = if text.trim_start().starts_with(['[', '{']) {
            serde_json::from_str(text)
        } else {
            serde_json::from_str::<&RawValue>(text).map(|_| Self::Other)
        };
        outline.map_err(|why| match why.is_data() {
            true => TableError::new(path, too_many_entries()),
            false => TableError::new(path, format_args!("it is not valid JSON: {why}")),
        })
    }

    /// An object's field, if that is a list.
    pub(crate) fn list(
        &self,
        path: &Path,
        name: &str,
    ) -> Result<Option<Vec<&'a RawValue>>, TableError> {
        match self.field(name).map(|field| Self::of(path, field.get())).transpose()? {
            Some(Self::List(entries)) => Ok(Some(entries)),
            _ => Ok(None),
        }
    }

    /// An object's field, if that is an object.
    pub(crate) fn object(
        &self,
        path: &Path,
        name: &str,
    ) -> Result<Option<Vec<(String, &'a RawValue)>>, TableError> {
        match self.field(name).map(|field| Self::of(path, field.get())).transpose()? {
            Some(Self::Object(fields)) => Ok(Some(fields)),
            _ => Ok(None),
        }
    }

    /// An object's field, if that is text and not blank.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        let text: String = serde_json::from_str(self.field(name)?.get()).ok()?;
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub(crate) fn field(&self, name: &str) -> Option<&'a RawValue> {
        let Self::Object(fields) = self else { return None };
        fields.iter().rfind(|(key, _)| key == name).map(|(_, value)| *value)
    }
}

impl<'a> Deserialize<'a> for Outline<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OutlineVisitor)
    }
}

struct OutlineVisitor;

impl<'a> Visitor<'a> for OutlineVisitor {
    type Value = Outline<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Outline<'a>, A::Error> {
        collect(|| list.next_element()).map(Outline::List)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Outline<'a>, A::Error> {
        collect(|| object.next_entry()).map(Outline::Object)
    }
}

fn collect<T, E: de::Error>(mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut items = Vec::new();
    while let Some(item) = next()? {
        if items.len() == MAX_ENTRIES {
            return Err(E::custom(too_many_entries()));
        }
        items.push(item);
    }
    Ok(items)
}

fn too_many_entries() -> String {
    format!("the table has more than the limit of {MAX_ENTRIES} entries")
}

/// Reads one table, whose limits hold for all its files together.
#[derive(Debug, Default)]
pub(crate) struct Reader {
    bytes: usize,
    entries: usize,
}

impl Reader {
    pub(crate) fn file(&mut self, path: &Path) -> Result<String, TableError> {
        let text = read_text(path)?;
        self.charge(path, text.len())?;
        Ok(text)
    }

    /// The entry at this position in a file's list.
    pub(crate) fn entry(
        &mut self,
        path: &Path,
        index: usize,
        text: &RawValue,
    ) -> Result<Entry, TableError> {
        let refuse = |why: &str| TableError::new(path, format_args!("entry {} {why}", index + 1));
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(TableError::new(path, too_many_entries()));
        } else if text.get().len() > MAX_ENTRY_BYTES {
            return Err(refuse(&format!(
                "is larger than the limit of {} MiB",
                MAX_ENTRY_BYTES >> 20
            )));
        }
        serde_json::from_str(text.get()).map_err(|why| match why.is_data() {
            true => refuse("is not an object"),
            false => refuse(&format!("is not valid JSON: {why}")),
        })
    }

    /// Counts text that is read, or used once more through a reference.
    pub(crate) fn charge(&mut self, path: &Path, bytes: usize) -> Result<(), TableError> {
        self.bytes += bytes;
        if self.bytes > MAX_TOTAL_BYTES {
            let limit = MAX_TOTAL_BYTES >> 20;
            return Err(TableError::new(
                path,
                format_args!("the table has more than the limit of {limit} MiB in all"),
            ));
        }
        Ok(())
    }
}
