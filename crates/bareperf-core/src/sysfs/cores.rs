//! The PMUs of the CPU's cores. A hybrid CPU has one for each kind of core.

use super::tree::{Root, Tree, TreeError, read_number};
use crate::PmuType;

/// How a machine's cores differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CoreMix {
    /// They have one PMU, or none.
    Uniform,
    /// Intel's performance and efficiency cores.
    IntelHybrid,
    /// Any other mix, such as Arm's big.LITTLE.
    Other,
}

/// The PMUs that count the cores' own events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CorePmus {
    types: heapless::Vec<PmuType, { CorePmus::MAX }>,
    intel_names: bool,
}

impl CorePmus {
    /// The most kinds of core that one machine may have.
    pub const MAX: usize = 4;

    /// Looks them up.
    ///
    /// # Errors
    /// If the tree cannot be read, or [`TreeError::TooLong`] for more than [`MAX`](Self::MAX).
    pub fn find(tree: &(impl Tree + ?Sized)) -> Result<Self, TreeError> {
        let mut found = Self { types: heapless::Vec::new(), intel_names: true };
        each_core(tree, |name| found.add(tree, name))?;
        Ok(found)
    }

    /// Calls `visit` with the name of each.
    ///
    /// # Errors
    /// If the tree cannot be read.
    pub fn each_name(
        tree: &(impl Tree + ?Sized),
        visit: &mut dyn FnMut(&str),
    ) -> Result<(), TreeError> {
        each_core(tree, |name| {
            visit(name);
            Ok(())
        })
    }

    fn add(&mut self, tree: &(impl Tree + ?Sized), name: &str) -> Result<(), TreeError> {
        let pmu = PmuType::new(read_number(tree, Root::Pmus, &[name, "type"])?);
        let position = self.types.iter().take_while(|known| **known < pmu).count();
        self.types.push(pmu).map_err(|_| TreeError::TooLong)?;
        let mut carried = pmu;
        self.types.iter_mut().skip(position).for_each(|slot| core::mem::swap(slot, &mut carried));
        self.intel_names &= name.starts_with("cpu_");
        Ok(())
    }

    /// Their types, in rising order. Empty where no PMU is exposed, as in most virtual machines.
    #[must_use]
    pub fn types(&self) -> &[PmuType] {
        &self.types
    }

    /// How the cores differ.
    #[must_use]
    pub fn mix(&self) -> CoreMix {
        match self.types.len() {
            0 | 1 => CoreMix::Uniform,
            _ if self.intel_names => CoreMix::IntelHybrid,
            _ => CoreMix::Other,
        }
    }
}

fn each_core(
    tree: &(impl Tree + ?Sized),
    mut visit: impl FnMut(&str) -> Result<(), TreeError>,
) -> Result<(), TreeError> {
    let mut outcome = Ok(());
    tree.list(Root::Pmus, &[], &mut |name| {
        outcome = outcome.and_then(|()| if is_core(tree, name)? { visit(name) } else { Ok(()) });
    })?;
    outcome
}

/// A core PMU is called `cpu`, or lists its CPUs in `cpus`. The others have a `cpumask`.
pub(crate) fn is_core(tree: &(impl Tree + ?Sized), name: &str) -> Result<bool, TreeError> {
    // Servers have hundreds of uncore PMUs, which need no look.
    if name == "cpu" || name.starts_with("uncore_") {
        return Ok(name == "cpu");
    }
    match tree.read(Root::Pmus, &[name, "cpus"], &mut []) {
        Ok(_) | Err(TreeError::TooLong) => Ok(true),
        Err(TreeError::NotFound) => Ok(false),
        Err(error) => Err(error),
    }
}
