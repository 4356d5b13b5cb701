//! Where the commands look names up.

use std::path::PathBuf;

use anyhow::Result;
use bareperf::__private::plan_for_this_machine;
use bareperf::metrics::__private::{NoPmus, Plan};
use bareperf::metrics::{Machine, Metrics};
use bareperf::{EventList, NameError, Names, Sysfs, Tree};
use bareperf_vendor::{CpuId, MetricTable, Table};

use crate::bad_input;
use crate::text::printable;

#[derive(Debug, clap::Args)]
pub struct TableOptions {
    /// Also take events and metrics from a vendor's JSON file, or from a folder of them
    #[arg(long, value_name = "PATH")]
    event_table: Option<PathBuf>,
    /// Choose from that folder, and from the built-in metrics, for this CPU, such as GenuineIntel-6-8F or 0x410fd0c0
    #[arg(long, value_name = "ID")]
    pub cpu_id: Option<CpuId>,
    /// Give a formula's #NAME this value, such as smt_on=1
    #[arg(long = "constant", value_name = "NAME=NUMBER", value_parser = constant)]
    constants: Vec<(String, f64)>,
}

/// For the commands that open nothing, and so can speak of another machine.
#[derive(Debug, clap::Args)]
pub struct MachineOptions {
    /// Read the PMUs from this copy of /sys/bus/event_source/devices
    #[arg(long, value_name = "DIR")]
    pub pmus: Option<String>,
    #[command(flatten)]
    pub table: TableOptions,
}

#[derive(Debug)]
pub struct Catalog<'a> {
    pub sysfs: Sysfs<'a>,
    pub table: Option<Table>,
    options: &'a TableOptions,
    has_other_pmus: bool,
}

/// What metrics are chosen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Counting {
        every_cpu: bool,
    },
    Explaining,
    /// Nothing that this machine says holds for saved counts.
    Deriving,
}

fn constant(text: &str) -> Result<(String, f64), &'static str> {
    let parts = text
        .split_once('=')
        .and_then(|(name, number)| Some((name.trim().into(), number.trim().parse().ok()?)));
    parts
        .filter(|(_, number): &(String, f64)| number.is_finite())
        .ok_or("expected a name and a number, such as smt_on=1")
}

impl TableOptions {
    pub fn cpu(&self) -> Option<CpuId> {
        self.cpu_id.clone().or_else(CpuId::of_this_machine)
    }

    fn load(&self) -> Result<Option<Table>> {
        self.event_table
            .as_ref()
            .map(|path| Table::load(path, self.cpu().as_ref()).map_err(bad_input))
            .transpose()
    }

    /// For counting here, where another CPU's numbers would count the wrong things.
    pub fn catalog(&self) -> Result<Catalog<'_>> {
        match (self.load()?, self.cpu()) {
            (Some(table), Some(cpu)) if !table.may_suit(&cpu) => {
                Err(bad_input(format!("the event table is not for this CPU, {cpu}")))
            }
            (table, _) => {
                Ok(Catalog { sysfs: Sysfs::new(), table, options: self, has_other_pmus: false })
            }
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
            options: &self.table,
            has_other_pmus: self.pmus.is_some(),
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

    pub fn with_machine<T>(
        &self,
        purpose: Purpose,
        work: impl FnOnce(&Machine<'_>) -> Result<T>,
    ) -> Result<T> {
        let options = self.options;
        let model = options.cpu_id.as_ref().and_then(CpuId::model);
        let is_elsewhere = purpose == Purpose::Deriving
            || purpose == Purpose::Explaining && options.cpu_id.is_some();
        let pmus: &dyn Tree =
            if is_elsewhere && !self.has_other_pmus { &NoPmus } else { &self.sysfs };
        let mut constants = Vec::new();
        let machine = match purpose {
            Purpose::Counting { every_cpu } => {
                constants.push(("core_wide", f64::from(every_cpu)));
                Machine::this()
            }
            _ => Machine::described(pmus, model, !is_elsewhere && !self.has_other_pmus),
        };
        constants.extend(options.constants.iter().map(|(name, number)| (name.as_str(), *number)));
        let machine = machine.with_constants(&constants);
        let (Some(path), Some(table)) = (&options.event_table, &self.table) else {
            return work(&machine);
        };
        let events = table.over(pmus).map_err(bad_input)?;
        match MetricTable::load(path, options.cpu().as_ref()) {
            Ok(formulas) => work(&machine.with_table(&formulas, &events)),
            // The built-in metrics and a user's own need only the events.
            Err(why) => work(&machine.with_names(&events)).map_err(|error| {
                bad_input(format!("{error}\nThe table's metrics could not be read: {why}"))
            }),
        }
    }

    /// `lists` are those of each -M.
    pub fn metrics(&self, lists: &[String], purpose: Purpose) -> Result<Metrics> {
        self.with_machine(purpose, |machine| machine.metrics(&lists.join("\n")).map_err(bad_input))
    }

    /// With the events to count for them on this machine.
    pub fn plan(&self, lists: &[String], every_cpu: bool) -> Result<Plan> {
        if lists.is_empty() {
            return Ok(Plan::EMPTY);
        }
        plan_for_this_machine(self.metrics(lists, Purpose::Counting { every_cpu })?)
            .map_err(bad_input)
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
        let before = &text[..error.span().start];
        let after = &text[error.span().end..];
        let skipped = before.chars().count().saturating_sub(CONTEXT);
        let clip = |part: &str| printable(&part.chars().take(CONTEXT).collect::<String>());
        let before = printable(&before.chars().skip(skipped).collect::<String>());
        let culprit = clip(culprit);
        let carets = "^".repeat(culprit.chars().count().max(1));
        format!(
            "{message}\n  {before}{culprit}{}\n  {}{carets}",
            clip(after.trim_end()),
            " ".repeat(before.chars().count())
        )
    }
}
