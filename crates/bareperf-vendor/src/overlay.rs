//! A table's events, shown as files of the cores' PMUs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use bareperf_core::sysfs::{CorePmus, Root, Tree, TreeError};

use crate::definition::parse_number;
use crate::table::Cores;
use crate::term_formats::{ARM_FORMATS, X86_FORMATS};
use crate::{Table, TableError, TableEvent};

/// A machine's tree of files with a [`Table`]'s events added. The machine's own events come first.
pub struct Overlay<'a> {
    base: &'a dyn Tree,
    /// Each added file by its path, with slashes between the components.
    files: BTreeMap<String, String>,
}

impl Table {
    /// Adds the events to the cores' PMUs in `base`. A machine with none gets a stand-in called
    /// `cpu`, so that names resolve to raw events even where they cannot be counted.
    ///
    /// # Errors
    /// If `base` cannot be read, or its cores are of another architecture or kind.
    pub fn over<'a>(&self, base: &'a dyn Tree) -> Result<Overlay<'a>, TableError> {
        let refuse = |why: fmt::Arguments<'_>| TableError::new(&self.path, why);
        let mut pmus = Vec::new();
        let listed = CorePmus::each_name(base, &mut |name| pmus.push(name.to_owned()));
        listed.map_err(|why| refuse(format_args!("cannot read the machine's PMUs: {why}")))?;
        let mut files = BTreeMap::new();
        let is_x86 = |pmu: &String| pmu == "cpu" || pmu.starts_with("cpu_");
        if pmus.is_empty() {
            pmus.push("cpu".into());
            files.insert("cpu/type".into(), "4".into());
            let formats = if self.is_arm == Some(true) { ARM_FORMATS } else { X86_FORMATS };
            files.extend(
                formats
                    .iter()
                    .map(|(term, bits)| (format!("cpu/format/{term}"), (*bits).to_owned())),
            );
        } else if self.is_arm == Some(pmus.iter().any(is_x86)) {
            return Err(refuse(format_args!(
                "it is for another architecture than the PMU {}",
                pmus[0]
            )));
        }
        let has_big_cores = self.events.iter().any(|event| event.cores == Cores::Intel("cpu_core"));
        for pmu in &pmus {
            let mut taken = BTreeSet::new();
            // Between slashes a term comes before an event of its name. Either folder may be missing.
            for folder in ["events", "format"] {
                let _ = base.list(Root::Pmus, &[pmu, folder], &mut |name| {
                    _ = taken.insert(name.to_lowercase())
                });
            }
            let core =
                Core { pmu, is_alone: pmus.len() == 1, listed_codes: listed_codes(base, pmu) };
            for event in self.events.iter().filter(|event| core.has(event, has_big_cores)) {
                if let (Ok(terms), true) = (event.terms(), taken.insert(event.name().to_owned())) {
                    files.insert(format!("{pmu}/events/{}", event.name()), terms.to_owned());
                }
            }
        }
        Ok(Overlay { base, files })
    }
}

/// One of the machine's kinds of core.
struct Core<'a> {
    pmu: &'a str,
    is_alone: bool,
    listed_codes: BTreeSet<u64>,
}

impl Core<'_> {
    fn has(&self, event: &TableEvent, has_big_cores: bool) -> bool {
        let pmu = self.pmu;
        match &event.cores {
            // A virtual machine on a hybrid CPU has just `cpu`.
            Cores::Intel(own) => {
                *own == pmu || pmu == "cpu" && (*own == "cpu_core" || !has_big_cores)
            }
            Cores::Any => pmu == "cpu_core" || self.is_alone,
            // Even the codes that Arm defines for all cores are optional. The kernel takes any code,
            // and a core that lacks the event counts 0.
            Cores::Arm(model) => {
                self.is_alone || self.is_arm_model(model) || self.listed_codes.contains(&event.code)
            }
        }
    }

    /// A table can be for several models, as `cortex_a57_a72` is.
    fn is_arm_model(&self, models: &str) -> bool {
        let Some((family, numbers)) = models.split_once('_') else {
            return !models.is_empty() && self.pmu.ends_with(models);
        };
        self.pmu.ends_with(models)
            || numbers.split('_').any(|number| self.pmu.ends_with(&format!("{family}_{number}")))
    }
}

/// The codes of the events that the kernel has found on an Arm core.
fn listed_codes(base: &dyn Tree, pmu: &str) -> BTreeSet<u64> {
    let mut codes = BTreeSet::new();
    let _ = base.list(Root::Pmus, &[pmu, "events"], &mut |name| {
        let mut buffer = [0; 32];
        let text = base.read(Root::Pmus, &[pmu, "events", name], &mut buffer).map(str::from_utf8);
        if let Ok(Ok(text)) = text {
            codes.extend(text.strip_prefix("event=").and_then(parse_number));
        }
    });
    codes
}

impl Tree for Overlay<'_> {
    fn read<'b>(
        &self,
        root: Root,
        path: &[&str],
        buffer: &'b mut [u8],
    ) -> Result<&'b [u8], TreeError> {
        let Some(text) = self.files.get(&path.join("/")).filter(|_| root == Root::Pmus) else {
            return self.base.read(root, path, buffer);
        };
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
        if root != Root::Pmus {
            return self.base.list(root, path, visit);
        }
        let prefix: String = path.iter().flat_map(|component| [component, "/"]).collect();
        let below =
            self.files.range(prefix.clone()..).map_while(|(file, _)| file.strip_prefix(&prefix));
        let mut added: BTreeSet<&str> = below.filter_map(|rest| rest.split('/').next()).collect();
        let exists_here = !added.is_empty();
        let listed = self.base.list(root, path, &mut |name| {
            added.remove(name);
            visit(name);
        });
        added.into_iter().for_each(visit);
        listed.or_else(
            |why| if why == TreeError::NotFound && exists_here { Ok(()) } else { Err(why) },
        )
    }
}

impl fmt::Debug for Overlay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Overlay").field("files", &self.files).finish_non_exhaustive()
    }
}
