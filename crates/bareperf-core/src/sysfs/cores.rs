//! The PMUs of the CPU's cores. A hybrid CPU has one for each kind of core.

use super::tree::{Root, Tree, TreeError, read_number, trimmed};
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
    without_cpus: heapless::Vec<PmuType, { CorePmus::MAX }>,
    intel_names: bool,
}

/// What a PMU counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Core,
    /// A kind of core of which none is online. Linux registers both of Intel's kinds by the CPU's
    /// model alone, and an event opened on the missing one fails with `ENOMEM`.
    CoreWithoutCpus,
    Other,
}

impl CorePmus {
    /// The most kinds of core that one machine may have.
    pub const MAX: usize = 4;

    /// Looks them up.
    ///
    /// # Errors
    /// If the tree cannot be read, or [`TreeError::TooLong`] for more than [`MAX`](Self::MAX).
    pub fn find(tree: &(impl Tree + ?Sized)) -> Result<Self, TreeError> {
        let mut found = Self {
            types: heapless::Vec::new(),
            without_cpus: heapless::Vec::new(),
            intel_names: true,
        };
        each_core(tree, |name, role| found.add(tree, name, role))?;
        Ok(found)
    }

    /// Calls `visit` with the name of each that has a CPU online.
    ///
    /// # Errors
    /// If the tree cannot be read.
    pub fn each_name(
        tree: &(impl Tree + ?Sized),
        visit: &mut dyn FnMut(&str),
    ) -> Result<(), TreeError> {
        each_core(tree, |name, role| {
            if role == Role::Core {
                visit(name);
            }
            Ok(())
        })
    }

    fn add(
        &mut self,
        tree: &(impl Tree + ?Sized),
        name: &str,
        role: Role,
    ) -> Result<(), TreeError> {
        let pmu = PmuType::new(read_number(tree, Root::Pmus, &[name, "type"])?);
        self.intel_names &= name.starts_with("cpu_");
        if role == Role::CoreWithoutCpus {
            return self.without_cpus.push(pmu).map_err(|_| TreeError::TooLong);
        }
        let position = self.types.iter().take_while(|known| **known < pmu).count();
        self.types.push(pmu).map_err(|_| TreeError::TooLong)?;
        let mut carried = pmu;
        for slot in self.types.iter_mut().skip(position) {
            core::mem::swap(slot, &mut carried);
        }
        Ok(())
    }

    /// The types of those that have a CPU online, in rising order. Empty where no PMU is exposed,
    /// as in most virtual machines.
    #[must_use]
    pub fn types(&self) -> &[PmuType] {
        &self.types
    }

    /// The types of the others.
    #[must_use]
    pub fn without_cpus(&self) -> &[PmuType] {
        &self.without_cpus
    }

    /// How the cores differ, with those that are not online.
    #[must_use]
    pub fn mix(&self) -> CoreMix {
        match self.types.len() + self.without_cpus.len() {
            0 | 1 => CoreMix::Uniform,
            _ if self.intel_names => CoreMix::IntelHybrid,
            _ => CoreMix::Other,
        }
    }
}

fn each_core(
    tree: &(impl Tree + ?Sized),
    mut visit: impl FnMut(&str, Role) -> Result<(), TreeError>,
) -> Result<(), TreeError> {
    let mut outcome = Ok(());
    tree.list(Root::Pmus, &[], &mut |name| {
        outcome = outcome.and_then(|()| match role_of(tree, name)? {
            Role::Other => Ok(()),
            role => visit(name, role),
        });
    })?;
    outcome
}

/// A core PMU is called `cpu`, or lists its CPUs in `cpus`. The others have a `cpumask`.
pub(crate) fn role_of(tree: &(impl Tree + ?Sized), name: &str) -> Result<Role, TreeError> {
    if name == "cpu" {
        return Ok(Role::Core);
    }
    // Servers have hundreds of uncore PMUs, which need no look.
    if name.starts_with("uncore_") {
        return Ok(Role::Other);
    }
    match tree.read(Root::Pmus, &[name, "cpus"], &mut [0; 8]).map(trimmed) {
        Ok(Ok("")) => Ok(Role::CoreWithoutCpus),
        Ok(_) | Err(TreeError::TooLong) => Ok(Role::Core),
        Err(TreeError::NotFound) => Ok(Role::Other),
        Err(error) => Err(error),
    }
}
