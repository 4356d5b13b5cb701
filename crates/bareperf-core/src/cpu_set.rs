//! Sets of CPUs, and the text in which the kernel lists them.

use core::fmt;
use core::str::FromStr;

use crate::Cpu;

/// A set of CPUs, numbered below [`LIMIT`](Self::LIMIT). It parses from, and is shown as, a list
/// such as `0,2-3`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CpuSet([u64; CpuSet::LIMIT as usize / 64]);

/// Text that is no list of CPUs, or a CPU past [`CpuSet::LIMIT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuSetError;

impl CpuSet {
    /// The most CPUs that Linux supports.
    pub const LIMIT: u32 = 8192;

    /// No CPUs.
    pub const EMPTY: Self = Self([0; _]);

    /// Adds a CPU.
    ///
    /// # Errors
    /// If it is past the limit.
    pub fn insert(&mut self, cpu: Cpu) -> Result<(), CpuSetError> {
        *self.0.get_mut(cpu.get() as usize / 64).ok_or(CpuSetError)? |= 1 << (cpu.get() % 64);
        Ok(())
    }

    /// Whether it has this CPU.
    #[must_use]
    pub fn contains(&self, cpu: Cpu) -> bool {
        self.0.get(cpu.get() as usize / 64).is_some_and(|word| word >> (cpu.get() % 64) & 1 == 1)
    }

    /// The CPUs, in rising order.
    pub fn iter(&self) -> impl Iterator<Item = Cpu> {
        (0..Self::LIMIT).map(Cpu::new).filter(|cpu| self.contains(*cpu))
    }

    /// How many CPUs it has.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether it has none.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        *self == Self::EMPTY
    }
}

impl Default for CpuSet {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl FromStr for CpuSet {
    type Err = CpuSetError;

    fn from_str(text: &str) -> Result<Self, CpuSetError> {
        let mut set = Self::EMPTY;
        if !text.trim_ascii().is_empty() {
            for range in crate::text::ranges(text) {
                // A `for` over an inclusive range takes a third more instructions.
                range.ok_or(CpuSetError)?.try_for_each(|cpu| set.insert(Cpu::new(cpu)))?;
            }
        }
        Ok(set)
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut cpus = self.iter().map(Cpu::get).peekable();
        let mut separator = "";
        while let Some(first) = cpus.next() {
            let mut last = first;
            while let Some(next) = cpus.next_if_eq(&(last + 1)) {
                last = next;
            }
            write!(f, "{separator}{first}")?;
            if last > first {
                write!(f, "-{last}")?;
            }
            separator = ",";
        }
        Ok(())
    }
}

impl fmt::Debug for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CpuSet({self})")
    }
}

impl fmt::Display for CpuSetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected CPUs below {}, in a list such as 0,2-3", CpuSet::LIMIT)
    }
}

impl core::error::Error for CpuSetError {}
