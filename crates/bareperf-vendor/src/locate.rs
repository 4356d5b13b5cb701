//! Which files hold a CPU's events, and which kind of core each is for.

use std::path::{Path, PathBuf};

use crate::file::{json_files, read_text};
use crate::{CpuId, TableError};

const MAP_FILE: &str = "mapfile.csv";
const MAX_MAP_LINES: usize = 10_000;

/// The columns that matter, and where they are in a map file with no header.
const COLUMNS: [(&str, usize); 4] =
    [("Family-model", 0), ("Filename", 2), ("EventType", 3), ("Core Role Name", 6)];

/// A file to load.
#[derive(Debug)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    /// The PMU of its kind of core, on a hybrid CPU.
    pub(crate) pmu: Option<&'static str>,
}

/// Intel keeps these in different files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Contents {
    Events,
    Metrics,
}

/// One line of a map file that names core events, or metrics.
struct Mapping {
    contents: Contents,
    line: u64,
    cpus: String,
    source: Source,
}

pub(crate) fn sources(
    path: &Path,
    cpu: Option<&CpuId>,
    wanted: Contents,
) -> Result<Vec<Source>, TableError> {
    if path.file_name().is_some_and(|name| name == MAP_FILE) {
        return mapped(path, cpu, wanted);
    } else if !path.is_dir() {
        return Ok(vec![Source { pmu: pmu_of_file(path), path: path.to_owned() }]);
    }
    // Arm's repository keeps its tables one level down, and the kernel's by architecture.
    let architecture = if cpu.is_some_and(CpuId::is_arm) { "arch/arm64" } else { "arch/x86" };
    let maps = ["", architecture].map(|folder| path.join(folder).join(MAP_FILE));
    let of_a_model = if wanted == Contents::Events { "events" } else { "metrics" };
    match maps.iter().find(|map| map.exists()) {
        Some(map) => mapped(map, cpu, wanted),
        None if path.join("pmu").is_dir() => in_folder(&path.join("pmu")),
        None if path.join(of_a_model).is_dir() => in_folder(&path.join(of_a_model)),
        None => in_folder(path),
    }
}

pub(crate) fn in_folder(folder: &Path) -> Result<Vec<Source>, TableError> {
    Ok(json_files(folder)?
        .into_iter()
        .map(|path| Source { pmu: pmu_of_file(&path), path })
        .collect())
}

fn mapped(map: &Path, cpu: Option<&CpuId>, wanted: Contents) -> Result<Vec<Source>, TableError> {
    let cpu = cpu.ok_or_else(|| {
        TableError::new(map, "the CPU's id is not known, so no table can be chosen")
    })?;
    let mut sources = Vec::new();
    for Mapping { contents, line, cpus, source } in mappings(map)? {
        // The kernel's folders have both.
        if contents != wanted && !source.path.is_dir() {
            continue;
        }
        if cpu
            .matches(&cpus)
            .map_err(|why| TableError::new(map, format_args!("line {line}: {why}")))?
        {
            if !source.path.is_dir() {
                sources.push(source);
                continue;
            }
            sources.extend(in_folder(&source.path)?);
            // In the kernel's x86 map, later lines are fallbacks for a whole family.
            if !cpu.is_arm() {
                break;
            }
        }
    }
    if sources.is_empty() {
        let what = if wanted == Contents::Events { "core events" } else { "metrics" };
        return Err(TableError::new(map, format_args!("it has no {what} for the CPU {cpu}")));
    }
    Ok(sources)
}

fn mappings(map: &Path) -> Result<Vec<Mapping>, TableError> {
    let text = read_text(map)?;
    if text.lines().filter(|line| !line.trim().is_empty()).nth(MAX_MAP_LINES).is_some() {
        return Err(TableError::new(
            map,
            format_args!("it has more than the limit of {MAX_MAP_LINES} lines"),
        ));
    }
    // Spreadsheets in some locales save with semicolons.
    let delimiter = [b';', b'\t', b',']
        .into_iter()
        .max_by_key(|delimiter| text.bytes().filter(|byte| byte == delimiter).count());
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(delimiter.unwrap_or(b','))
        .has_headers(false)
        .flexible(true)
        .comment(Some(b'#'))
        .trim(csv::Trim::All);
    let mut mappings = Vec::new();
    let mut columns = COLUMNS.map(|(_, position)| Some(position));
    for record in reader.from_reader(text.as_bytes()).records() {
        let record = record.map_err(|why| TableError::new(map, why))?;
        let letters = |text: &str| text.to_ascii_lowercase().replace([' ', '-', '_'], "");
        let as_header = COLUMNS
            .map(|(name, _)| record.iter().position(|field| letters(field) == letters(name)));
        if as_header[..3].iter().all(Option::is_some) {
            columns = as_header;
        }
        let line = record.position().map_or(0, csv::Position::line);
        let [cpus, file, kind, role] =
            columns.map(|column| column.and_then(|index| record.get(index)).unwrap_or_default());
        let pmu = match (letters(kind).as_str(), letters(role).as_str()) {
            ("core", _) | ("metrics", "") => None,
            ("hybridcore" | "metrics", "core") => Some("cpu_core"),
            ("hybridcore" | "metrics", "atom") => Some("cpu_atom"),
            ("hybridcore" | "metrics", "lowpoweratom") => Some("cpu_lowpower"),
            // A guess could give one kind of core the other's numbers.
            ("hybridcore", _) => {
                let cause = format_args!(
                    "line {line}: the Core Role Name is {role:?}, not Core, Atom or LowPower_Atom"
                );
                return Err(TableError::new(map, cause));
            }
            _ => continue,
        };
        let source = Source { path: map.with_file_name(file.trim_start_matches('/')), pmu };
        let contents =
            if letters(kind) == "metrics" { Contents::Metrics } else { Contents::Events };
        mappings.push(Mapping { contents, line, cpus: cpus.into(), source });
    }
    if mappings.iter().all(|mapping| mapping.contents == Contents::Metrics) {
        return Err(TableError::new(
            map,
            "no line has the columns Family-model, Version, Filename and the EventType `core`",
        ));
    }
    Ok(mappings)
}

/// One of Intel's hybrid files does not say which core it is for. Its map file does, and failing
/// that its name: small cores end in "mont", and big ones in "cove".
fn pmu_of_file(file: &Path) -> Option<&'static str> {
    let name = file.file_name()?;
    let map = file
        .canonicalize()
        .ok()?
        .ancestors()
        .skip(1)
        .take(3)
        .map(|folder| folder.join(MAP_FILE))
        .find(|map| map.exists());
    let listed = map.and_then(|map| mappings(&map).ok()).unwrap_or_default();
    let mut roles = listed.iter().filter(|mapping| mapping.source.path.file_name() == Some(name));
    roles.find_map(|mapping| mapping.source.pmu).or_else(|| match name.to_str()? {
        name if name.contains("mont_") => Some("cpu_atom"),
        name if name.contains("cove_") => Some("cpu_core"),
        _ => None,
    })
}
