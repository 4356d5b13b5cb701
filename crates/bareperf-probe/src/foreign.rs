//! What the probes need in a program that is not written in Rust: sites that no linker gathers, set-up
//! that nobody calls, and descriptors that the program does not know about.

use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use core::time::Duration;

use bareperf::Tid;
use bareperf_linux::ownership;
use bareperf_linux::process::{self, Limit};

use crate::Site;
use crate::registry::KEPT;
use crate::site::{Function, SiteKey};
use crate::store::Link;

/// A probe, as its source describes it.
#[derive(Clone, Copy, Debug)]
pub struct Declaration<'a> {
    /// Its name.
    pub label: &'a str,
    /// The function around it.
    pub function: &'a str,
    /// Its source file.
    pub file: &'a str,
    /// Its line.
    pub line: u32,
    /// How many keys it has, or 0.
    pub keys: u32,
}

struct Declared {
    sites: &'static [Site],
    next: Link<Declared>,
}

impl<'a> Declaration<'a> {
    /// Its site, or one for each key and a last for any other. The texts are copied, since the code that
    /// holds them may be unloaded. `None` if there is no memory.
    ///
    /// Declarations that are alike share their sites, as those in a template's instances do.
    pub fn sites(self, name_of_key: impl Fn(u32) -> Option<&'a str>) -> Option<&'static [Site]> {
        static BY_LINE: [Link<Declared>; 512] = [const { Link::new() }; _];
        let list = BY_LINE.get(self.line as usize % BY_LINE.len())?;
        if let Some(known) = list.iter(|known| &known.next).find(|known| self.is(known.sites)) {
            return Some(known.sites);
        }
        let declared =
            KEPT.keep(Declared { sites: self.new_sites(name_of_key)?, next: Link::new() })?;
        list.push(declared, &declared.next);
        Some(declared.sites)
    }

    fn is(self, sites: &[Site]) -> bool {
        sites.len() == self.keys as usize + 1
            && sites.first().is_some_and(|site| {
                (site.line, site.label, site.file, site.function())
                    == (self.line, Some(self.label), self.file, self.function)
            })
    }

    fn new_sites(self, name_of_key: impl Fn(u32) -> Option<&'a str>) -> Option<&'static [Site]> {
        let label = KEPT.keep_text(self.label)?;
        let function = Function::Path(KEPT.keep_text(self.function)?);
        let file = KEPT.keep_text(self.file)?;
        KEPT.keep_each(self.keys as usize + 1, |position| {
            let index = Some(position as u32).filter(|index| *index < self.keys);
            let name = match index.and_then(&name_of_key) {
                Some(name) => Some(KEPT.keep_text(name)?),
                None => None,
            };
            let key = (self.keys != 0).then_some(SiteKey { index, name });
            Some(Site { function, file, line: self.line, key, ..Site::built_in(label) })
        })
    }
}

/// Runs `set_up` the first time that any thread calls this. Another that comes meanwhile waits for up to a
/// second, or its calls would go uncounted.
#[cold]
pub fn on_first_use(set_up: fn()) {
    const NO_ONE: u32 = 0;
    const DONE: u32 = u32::MAX;
    static FIRST: AtomicU32 = AtomicU32::new(NO_ONE);
    if FIRST.load(Acquire) == DONE {
        return;
    }
    let this_thread = process::current_tid().get();
    match FIRST.compare_exchange(NO_ONE, this_thread, AcqRel, Acquire) {
        Ok(_) => set_up(),
        // A signal handler must not wait for the code that it has interrupted.
        Err(first) if first == this_thread => return,
        Err(first) => {
            for _ in 0..10_000 {
                if FIRST.load(Acquire) == DONE || process::has_exited(Tid::new(first)) {
                    break;
                }
                process::sleep(Duration::from_micros(100));
            }
        }
    }
    FIRST.store(DONE, Release);
}

/// Guards every read, and puts the default budget of descriptors at the top of the first 1,024.
pub fn keep_clear_of_the_host() {
    let limit = Limit::OpenFiles.current().unwrap_or(u64::MAX).min(1024) as u32;
    ownership::set_floor(limit - limit / 4);
    ownership::guard_reads();
}
