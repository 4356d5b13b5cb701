//! A loaded table of events.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;

use crate::definition::{self, text};
use crate::json::{Outline, Reader};
use crate::locate::{self, Contents, Source};
use crate::standard::{Standard, with_standard_fields};
use crate::telemetry::Product;
use crate::term_formats::X86_FORMATS;
use crate::{CpuId, TableError, TermsError};

pub(crate) const HYBRID_PMUS: [&str; 3] = ["cpu_core", "cpu_atom", "cpu_lowpower"];
const MAX_NAME: usize = 120;

/// Which cores an event is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Cores {
    /// Whichever the machine has.
    Any,
    /// One kind in an Intel hybrid.
    Intel(&'static str),
    /// One model of Arm core, spelled as in a PMU's name: `cortex_a76`.
    Arm(String),
}

/// One event of a [`Table`].
#[derive(Clone, Debug)]
pub struct TableEvent {
    name: String,
    description: String,
    pub(crate) cores: Cores,
    pub(crate) code: u64,
    terms: Result<String, TermsError>,
}

impl TableEvent {
    /// Its name, in lower case.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The vendor's short description.
    #[must_use]
    pub fn description(&self) -> &str {
        &self.description
    }

    /// Its definition, such as `event=0xd1,umask=0x20`.
    ///
    /// # Errors
    /// Why it cannot be encoded.
    pub fn terms(&self) -> Result<&str, &TermsError> {
        self.terms.as_deref()
    }
}

/// A vendor's events for one CPU.
///
/// ```no_run
/// use bareperf_vendor::{CpuId, Table};
///
/// let table = Table::load("perfmon", CpuId::of_this_machine().as_ref())?;
/// for event in table.events() {
///     println!("{}", event.name());
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) path: PathBuf,
    pub(crate) events: Vec<TableEvent>,
    /// Whether it is for Arm, if its format tells.
    pub(crate) is_arm: Option<bool>,
    is_intel: bool,
    /// The models that files in Arm's format say they are for.
    arm_models: Vec<String>,
}

impl Table {
    /// The most bytes in one file.
    pub const MAX_FILE_BYTES: u64 = crate::file::MAX_FILE_BYTES;

    /// Loads a file, or from a folder the files for `cpu`.
    ///
    /// # Errors
    /// If a file is unreadable or no table of events, or the folder has none for this CPU. A single
    /// bad event is no error here; see [`TableEvent::terms`].
    pub fn load(path: impl AsRef<Path>, cpu: Option<&CpuId>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let mut table = Self {
            path: path.to_owned(),
            events: Vec::new(),
            is_arm: None,
            is_intel: false,
            arm_models: Vec::new(),
        };
        let mut sources = VecDeque::from(locate::sources(path, cpu, Contents::Events)?);
        let mut has_metrics_alone = false;
        let mut reader = Reader::default();
        let mut standard = None;
        while let Some(source) = &sources.pop_front() {
            let text = reader.file(&source.path)?;
            let file = Outline::of(&source.path, &text)?;
            // Folders also hold metrics and the like, which are none of these.
            if let Outline::List(entries) = &file {
                table.add_kernel_style(&mut reader, source, entries, &mut standard)?;
                has_metrics_alone |= source.path == path && text.contains("\"MetricExpr\"");
            } else if let Some(entries) = file.list(&source.path, "Events")? {
                (table.is_intel, table.is_arm) = (true, Some(false));
                table.add_kernel_style(&mut reader, source, &entries, &mut standard)?;
            } else if source.path == path && file.field("Metrics").is_some() {
                // Intel keeps a model's events in the folder beside its metrics.
                (table.is_intel, table.is_arm, has_metrics_alone) = (true, Some(false), true);
                let events = path.with_file_name("../events");
                sources.extend(if events.is_dir() {
                    locate::in_folder(&events)?
                } else {
                    Vec::new()
                });
            } else if let Some(product) = Product::of(&file) {
                if source.path == path || cpu.is_some_and(|cpu| product.has_the_events_of(cpu)) {
                    table.add_telemetry(&mut reader, &source.path, &file, &product)?;
                }
            } else if let Some(entries) = file.list(&source.path, "events")? {
                let is_for_cpu = || Some(cpu?.matches(&file.text("cpuid")?) == Ok(true));
                if source.path == path || is_for_cpu() == Some(true) {
                    table.add_arm_style(&mut reader, &source.path, &file, &entries)?;
                }
            }
        }
        match cpu {
            _ if !table.events.is_empty() || has_metrics_alone => Ok(table),
            Some(cpu) if path.is_dir() => Err(TableError::new(
                path,
                format_args!("no file in it has events for the CPU {cpu}"),
            )),
            _ => Err(TableError::new(
                path,
                "it has no events in Intel's, Arm's or the kernel's format",
            )),
        }
    }

    /// The events, in the order of the files. A hybrid CPU's name comes once for each kind of core.
    #[must_use]
    pub fn events(&self) -> &[TableEvent] {
        &self.events
    }

    /// False if the table is plainly for another CPU, on which its numbers would count other things.
    /// Most single files do not name their model, so true is no proof.
    #[must_use]
    pub fn may_suit(&self, cpu: &CpuId) -> bool {
        self.is_arm.is_none_or(|is_arm| is_arm == cpu.is_arm())
            && (!self.is_intel || cpu.is_from("GenuineIntel"))
            && self.arm_models.iter().all(|model| cpu.matches(model) == Ok(true))
    }

    fn add(
        &mut self,
        name: String,
        description: Option<&str>,
        cores: Cores,
        terms: Result<(String, u64), String>,
    ) {
        let terms = terms.and_then(|terms| check_name(&name).map(|()| terms).map_err(String::from));
        let description =
            description.unwrap_or_default().split_whitespace().collect::<Vec<&str>>().join(" ");
        let code = terms.as_ref().map_or(0, |(_, code)| *code);
        self.events.push(TableEvent {
            name,
            description,
            cores,
            code,
            terms: terms.map(|(terms, _)| terms).map_err(TermsError),
        });
    }

    fn add_arm_style(
        &mut self,
        reader: &mut Reader,
        path: &Path,
        file: &Outline<'_>,
        entries: &[&RawValue],
    ) -> Result<(), TableError> {
        self.is_arm = Some(true);
        self.arm_models.extend(file.text("cpuid"));
        let cores = arm_cores(&file.text("cpu").unwrap_or_default());
        for (index, entry) in entries.iter().enumerate() {
            let entry = &reader.entry(path, index, entry)?;
            // Some of Arm's entries are signals with no name.
            if let Some(name) = text(entry, "name") {
                self.add(
                    name.to_lowercase(),
                    text(entry, "description"),
                    cores.clone(),
                    definition::arm_terms(entry),
                );
            }
        }
        Ok(())
    }

    fn add_telemetry(
        &mut self,
        reader: &mut Reader,
        path: &Path,
        file: &Outline<'_>,
        product: &Product,
    ) -> Result<(), TableError> {
        self.is_arm = Some(true);
        self.arm_models.push(product.short_id());
        for (index, (name, entry)) in file.object(path, "events")?.into_iter().flatten().enumerate()
        {
            let entry = &reader.entry(path, index, entry)?;
            self.add(
                name.to_lowercase(),
                text(entry, "title"),
                arm_cores(&product.name),
                definition::arm_terms(entry),
            );
        }
        Ok(())
    }

    fn add_kernel_style(
        &mut self,
        reader: &mut Reader,
        source: &Source,
        entries: &[&RawValue],
        standard: &mut Option<Standard>,
    ) -> Result<(), TableError> {
        for (index, own) in entries.iter().enumerate() {
            let own = &reader.entry(&source.path, index, own)?;
            let entry = with_standard_fields(reader, &source.path, own, standard)?;
            let mut cores = source.pmu.map_or(Cores::Any, Cores::Intel);
            let reference = text(own, "ArchStdEvent");
            if reference.is_some() {
                self.is_arm = Some(true);
            }
            // The other entries are metrics.
            let name = text(&entry, "EventName")
                .or(reference)
                .filter(|_| !entry.contains_key("MetricName"));
            let Some(name) = name.map(str::to_lowercase) else { continue };
            let mut terms = definition::terms(&name, &entry);
            match text(&entry, "Unit")
                .map(|unit| (unit, HYBRID_PMUS.into_iter().find(|pmu| *pmu == unit)))
            {
                None | Some(("cpu", _)) => {}
                Some((_, Some(pmu))) => cores = Cores::Intel(pmu),
                Some((unit, None)) => {
                    terms = Err(format!(
                        "it belongs to the uncore unit {unit}; write it with that PMU's terms"
                    ))
                }
            }
            if reference.is_some() && entry.len() == own.len() && terms.is_err() {
                terms = Err("it refers to a standard event, and the files in arch/arm64 that define those are missing".into());
            } else if source.path.ancestors().any(|folder| folder.ends_with("arm64")) {
                cores = arm_cores(
                    &source
                        .path
                        .parent()
                        .and_then(Path::file_name)
                        .unwrap_or_default()
                        .to_string_lossy(),
                );
            }
            self.add(
                name,
                text(&entry, "BriefDescription").or(text(&entry, "PublicDescription")),
                cores,
                terms,
            );
        }
        Ok(())
    }
}

/// The name becomes a file among a PMU's events, and a word between slashes.
fn check_name(name: &str) -> Result<(), &'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    let is_term = X86_FORMATS.iter().any(|(term, _)| *term == name);
    if name.len() > MAX_NAME || !name.bytes().all(is_plain) {
        Err("its name cannot be written in a list of events")
    } else if is_term || bareperf_core::names::is_reserved(name) {
        Err("its name has another meaning for a PMU; write its terms instead")
    } else {
        Ok(())
    }
}

fn arm_cores(model: &str) -> Cores {
    // Every event gets a copy, and no PMU's name is longer.
    let model: String = model.chars().take(MAX_NAME).collect();
    Cores::Arm(model.to_lowercase().replace([' ', '-'], "_"))
}
