//! A loaded table of metrics.

use std::path::Path;

use bareperf_metrics::__private::Definition;
use bareperf_metrics::Definitions;

use crate::definition::Entry;
use crate::json::{Outline, Reader};
use crate::locate::{self, Contents, Source};
use crate::metric_formats::{self, TableMetric};
use crate::standard::with_standard_fields;
use crate::telemetry::Product;
use crate::{CpuId, TableError};

const MAX_METRICS: usize = 10_000;

/// A vendor's formulas for one CPU, in Intel's, Arm's or the kernel's format.
///
/// ```no_run
/// use bareperf::metrics::Machine;
/// use bareperf::{Session, Sysfs, Target};
/// use bareperf_vendor::{CpuId, MetricTable, Table};
///
/// let cpu = CpuId::of_this_machine();
/// let formulas = MetricTable::load("perfmon", cpu.as_ref())?;
/// let sysfs = Sysfs::new();
/// let events = Table::load("perfmon", cpu.as_ref())?.over(&sysfs)?;
/// let metrics = Machine::this().with_table(&formulas, &events).metrics("L2_Bound, L3_Bound")?;
/// let session = Session::with_metrics(Target::calling_thread(), metrics)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MetricTable(Vec<TableMetric>);

impl MetricTable {
    /// Loads a file, or from a folder the files for `cpu`. It takes what [`Table::load`](crate::Table::load) does.
    ///
    /// # Errors
    /// If a file is unreadable or for another revision of the CPU, or there are more than 10,000 metrics. Files with none are no error.
    /// A formula is parsed only when its metric is chosen.
    pub fn load(path: impl AsRef<Path>, cpu: Option<&CpuId>) -> Result<Self, TableError> {
        let path = path.as_ref();
        let mut table = Self::default();
        let mut reader = Reader::default();
        let mut standard = None;
        for source in locate::sources(path, cpu, Contents::Metrics)? {
            let text = reader.file(&source.path)?;
            let file = Outline::of(&source.path, &text)?;
            if let Outline::List(entries) = &file {
                for (index, own) in entries.iter().enumerate() {
                    let own = reader.entry(&source.path, index, own)?;
                    let entry =
                        with_standard_fields(&mut reader, &source.path, &own, &mut standard)?;
                    table.add(&source, metric_formats::of_the_kernel(&entry))?;
                }
            } else if let Some(entries) = file.list(&source.path, "Metrics")? {
                for (index, entry) in entries.iter().enumerate() {
                    let metric =
                        metric_formats::of_intel(&reader.entry(&source.path, index, entry)?);
                    reader.charge(
                        &source.path,
                        metric.as_ref().map_or(0, |metric| metric.formula.len()),
                    )?;
                    table.add(&source, metric)?;
                }
            } else if let Some(product) = Product::of(&file) {
                match cpu {
                    Some(cpu) if product.has_the_formulas_of(cpu) => {}
                    Some(cpu) if product.has_the_events_of(cpu) && source.path == path => {
                        return Err(TableError::new(
                            path,
                            format_args!("its formulas are for another revision of the CPU {cpu}"),
                        ));
                    }
                    _ if source.path != path => continue,
                    _ => {}
                }
                let groups: Entry = file
                    .field("groups")
                    .and_then(|groups| serde_json::from_str(groups.get()).ok())
                    .unwrap_or_default();
                for (index, (name, entry)) in
                    file.object(&source.path, "metrics")?.into_iter().flatten().enumerate()
                {
                    table.add(
                        &source,
                        metric_formats::of_arm(
                            name,
                            &reader.entry(&source.path, index, entry)?,
                            &groups,
                        ),
                    )?;
                }
            }
        }
        Ok(table)
    }

    fn add(&mut self, source: &Source, metric: Option<TableMetric>) -> Result<(), TableError> {
        if self.0.len() == MAX_METRICS {
            return Err(TableError::new(
                &source.path,
                format_args!("the table has more than the limit of {MAX_METRICS} metrics"),
            ));
        }
        self.0.extend(
            metric.map(|metric| TableMetric { core: metric.core.or(source.pmu), ..metric }),
        );
        Ok(())
    }
}

impl Definitions for MetricTable {
    fn definition(&self, position: usize) -> Option<Definition<'_>> {
        let metric = self.0.get(position)?;
        Some(Definition {
            name: &metric.name,
            formula: &metric.formula,
            scale: metric.scale,
            unit: &metric.unit,
            description: &metric.description,
            groups: &metric.groups,
            parent: metric.parent.as_deref(),
            core: metric.core.unwrap_or_default(),
        })
    }
}
