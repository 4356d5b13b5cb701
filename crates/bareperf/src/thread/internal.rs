//! What the probes and the self-test need of thread counters, and users do not.

use bareperf_linux::PagesView;

use super::reader::{Reader, Wanted};
use crate::{Error, Fence, Shape, ThreadCounters};

impl<S: Shape, F: Fence> ThreadCounters<S, F> {
    /// For probes: [`read_raw`](Self::read_raw) into a place for each event, which takes far less stack.
    ///
    /// # Errors
    /// As for that.
    #[doc(hidden)]
    #[inline]
    pub fn read_into(&self, counts: &mut [u64]) -> Result<(), Error> {
        if self.ask_the_kernel(counts) || self.read_registers_into(counts) {
            return Ok(());
        }
        let Some(reader) = self.backing.reader() else { return self.read_lean_into(counts) };
        reader.read(&self.backing.registers, Wanted::Count, |member, raw, _| {
            if let Some(count) = counts.get_mut(member) {
                *count = raw;
            }
        })
    }

    /// The same for [`read_registers`](Self::read_registers).
    #[doc(hidden)]
    #[inline]
    pub fn read_registers_into(&self, counts: &mut [u64]) -> bool {
        let pages = &self.backing.registers.pages;
        fill(counts, |slot| pages.read_count(slot))
            || fill(counts, |slot| pages.read_hybrid_count(slot))
    }

    /// For probes: whether every read is one `read(2)` of the whole group.
    #[doc(hidden)]
    pub fn always_asks_the_kernel(&self) -> bool {
        self.backing.reader().is_some_and(Reader::always_asks_the_kernel)
    }

    /// For probes: that call, made in line, since each return after it is mispredicted. False if it takes
    /// [`read_into`](Self::read_into).
    #[doc(hidden)]
    #[inline(always)]
    pub fn ask_the_kernel(&self, counts: &mut [u64]) -> bool {
        self.backing.reader().is_some_and(
            #[inline(always)]
            |reader| reader.ask_the_kernel(counts),
        )
    }

    /// For probes: the hybrid read, if an undisturbed read takes it.
    #[doc(hidden)]
    pub fn hybrid_pages(&self) -> Option<PagesView> {
        let pages = &self.backing.registers.pages;
        (0..self.events().as_ref().len()).all(|slot| pages.is_paired(slot)).then(|| pages.view())
    }

    /// For probes: how many descriptors these counters hold.
    #[doc(hidden)]
    pub fn descriptors_held(&self) -> usize {
        self.backing.reader().map_or(1, Reader::descriptors_held)
    }

    /// For probes: the fast read, if an undisturbed read takes it.
    #[doc(hidden)]
    pub fn fast_pages(&self) -> Option<PagesView> {
        let pages = &self.backing.registers.pages;
        (0..self.events().as_ref().len()).all(|slot| pages.is_armed(slot)).then(|| pages.view())
    }

    #[cold]
    #[inline(never)]
    fn read_lean_into(&self, counts: &mut [u64]) -> Result<(), Error> {
        for (count, (raw, _)) in counts.iter_mut().zip(self.read_slowly(Wanted::Count)?.as_ref()) {
            *count = *raw;
        }
        Ok(())
    }

    /// The kernel's own reading, whatever the registers would say.
    pub(crate) fn read_by_system_call(&self) -> Result<S::Each<u64>, Error> {
        let Some(reader) = self.backing.reader() else { return self.read_raw() };
        let mut counts = S::map(self.events(), |_| 0);
        reader.read_by_syscall(&self.backing.registers, counts.as_mut())?;
        Ok(counts)
    }
}

/// False as soon as one read gives nothing.
#[inline]
fn fill(counts: &mut [u64], read: impl Fn(usize) -> Option<u64>) -> bool {
    counts.iter_mut().enumerate().all(|(slot, count)| read(slot).map(|raw| *count = raw).is_some())
}
