//! The entries that the kernel's Arm tables share, and refer to by `ArchStdEvent`.

use std::collections::BTreeMap;
use std::path::Path;

use crate::TableError;
use crate::definition::{Entry, text};
use crate::file::json_files;
use crate::json::{Outline, Reader};

/// As JSON, by name.
pub(crate) type Standard = BTreeMap<String, String>;

/// They lie beside the map file, some folders above a model's.
fn standard_events(reader: &mut Reader, file: &Path) -> Result<Standard, TableError> {
    let file = file.canonicalize().map_err(|why| TableError::new(file, why))?;
    let mut standard = Standard::new();
    if let Some(folder) =
        file.ancestors().skip(2).take(3).find(|folder| folder.join("mapfile.csv").exists())
    {
        for path in json_files(folder)? {
            let file = reader.file(&path)?;
            let Outline::List(entries) = Outline::of(&path, &file)? else { continue };
            for (index, json) in entries.into_iter().enumerate() {
                if !json.get().starts_with('{') {
                    continue;
                }
                let entry = reader.entry(&path, index, json)?;
                let name = text(&entry, "EventName").or(text(&entry, "MetricName"));
                standard.extend(name.map(|name| (name.to_lowercase(), json.get().to_owned())));
            }
        }
    }
    Ok(standard)
}

/// An entry's own fields, over those of the one that it refers to. `standard` is loaded when it is first needed.
pub(crate) fn with_standard_fields(
    reader: &mut Reader,
    file: &Path,
    own: &Entry,
    standard: &mut Option<Standard>,
) -> Result<Entry, TableError> {
    let Some(reference) = text(own, "ArchStdEvent") else { return Ok(own.clone()) };
    let standard = match standard {
        Some(loaded) => loaded,
        None => standard.insert(standard_events(reader, file)?),
    };
    let shared = standard.get(&reference.to_lowercase()).map_or("{}", String::as_str);
    reader.charge(file, shared.len())?;
    let mut entry: Entry = serde_json::from_str(shared).unwrap_or_default();
    entry.extend(own.clone());
    Ok(entry)
}
