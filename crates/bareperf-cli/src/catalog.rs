//! Where the commands look names up.

use std::path::PathBuf;

use anyhow::Result;
use bareperf::{EventList, NameError, Names, Sysfs, Tree};
use bareperf_vendor::{CpuId, Table};

use crate::bad_input;
use crate::text::printable;

#[derive(Debug, clap::Args)]
pub struct TableOptions {
    /// Also take names from a vendor's JSON file, or from a folder of them
    #[arg(long, value_name = "PATH")]
    event_table: Option<PathBuf>,
    /// Choose from that folder for this CPU, such as GenuineIntel-6-8F or 0x410fd0c0
    #[arg(long, value_name = "ID", requires = "event_table")]
    cpu_id: Option<CpuId>,
}

/// For the commands that open nothing, and so can speak of another machine.
#[derive(Debug, clap::Args)]
pub struct MachineOptions {
    /// Read the PMUs from this copy of /sys/bus/event_source/devices
    #[arg(long, value_name = "DIR")]
    pub pmus: Option<String>,
    #[command(flatten)]
    table: TableOptions,
}

#[derive(Debug)]
pub struct Catalog<'a> {
    pub sysfs: Sysfs<'a>,
    pub table: Option<Table>,
}

impl TableOptions {
    fn cpu(&self) -> Option<CpuId> {
        self.cpu_id.clone().or_else(CpuId::of_this_machine)
    }

    fn load(&self) -> Result<Option<Table>> {
        self.event_table
            .as_ref()
            .map(|path| Table::load(path, self.cpu().as_ref()).map_err(bad_input))
            .transpose()
    }

    /// For counting here, where another CPU's numbers would count the wrong things.
    pub fn catalog(&self) -> Result<Catalog<'static>> {
        match (self.load()?, self.cpu()) {
            (Some(table), Some(cpu)) if !table.may_suit(&cpu) => {
                Err(bad_input(format!("the event table is not for this CPU, {cpu}")))
            }
            (table, _) => Ok(Catalog { sysfs: Sysfs::new(), table }),
        }
    }
}

impl MachineOptions {
    pub fn catalog(&self) -> Result<Catalog<'_>> {
        if let Some(directory) = &self.pmus {
            std::fs::read_dir(directory).map_err(|why| bad_input(format!("{directory}: {why}")))?;
        }
        Ok(Catalog {
            sysfs: self.pmus.as_deref().map_or(Sysfs::new(), Sysfs::with_pmus),
            table: self.table.load()?,
        })
    }
}

impl Catalog<'_> {
    pub fn with_tree<T>(&self, work: impl FnOnce(&dyn Tree) -> Result<T>) -> Result<T> {
        match &self.table {
            Some(table) => work(&table.over(&self.sysfs).map_err(bad_input)?),
            None => work(&self.sysfs),
        }
    }

    pub fn resolve(&self, text: &str) -> Result<EventList> {
        self.with_tree(|tree| {
            Names::in_tree(tree).list(text).map_err(|error| bad_input(self.describe(&error, text)))
        })
    }

    fn describe(&self, error: &NameError, text: &str) -> String {
        let culprit = text.get(error.span()).unwrap_or_default();
        let mut in_table = self
            .table
            .iter()
            .flat_map(Table::events)
            .filter(|event| event.name().eq_ignore_ascii_case(culprit));
        let message = match in_table.find_map(|event| event.terms().err()) {
            Some(why) => format!("`{culprit}` is in the table, but {why}"),
            None => error.to_string(),
        };
        // A long list is shown only around the place.
        const CONTEXT: usize = 40;
        let (before, after) = (&text[..error.span().start], &text[error.span().end..]);
        let skipped = before.chars().count().saturating_sub(CONTEXT);
        let clip = |part: &str| printable(&part.chars().take(CONTEXT).collect::<String>());
        let (before, culprit) =
            (printable(&before.chars().skip(skipped).collect::<String>()), clip(culprit));
        let carets = "^".repeat(culprit.chars().count().max(1));
        format!(
            "{message}\n  {before}{culprit}{}\n  {}{carets}",
            clip(after.trim_end()),
            " ".repeat(before.chars().count())
        )
    }
}
