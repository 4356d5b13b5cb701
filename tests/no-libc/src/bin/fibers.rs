//! A round-robin scheduler with no std, which charges each fiber with its own page faults.

#![no_std]
#![no_main]

use core::fmt::Write;

use bareperf::{Event, FdRef};
use bareperf_no_libc::{Stdout, entry, exit, touch_pages};
use bareperf_probe::{
    Fiber, Format, ProbeError, Probes, Recorder, RecorderRef, Report, Site, scope,
};
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, Yielder};

entry!(main);

const TURNS: u64 = 10;
/// Each fiber's name, and the pages that it touches in a turn.
const FIBERS: [(&str, usize); 3] = [("small", 10), ("medium", 50), ("large", 200)];
const IDLE_PAGES: usize = 30;
/// A fiber also touches its stack and its code, and the probes their memory.
const SLACK: u64 = 25;

#[repr(align(16))]
struct Memory(#[allow(dead_code, reason = "only its address is used")] [u8; 64 << 10]);

static mut STACKS: [Memory; FIBERS.len()] = [const { Memory([0; _]) }; _];

struct StaticStack(usize);

// SAFETY: each is made once, for its own aligned part of `STACKS`, which is far more than a fiber uses.
unsafe impl Stack for StaticStack {
    fn base(&self) -> StackPointer {
        self.limit().saturating_add(size_of::<Memory>())
    }

    fn limit(&self) -> StackPointer {
        let start = (&raw mut STACKS).cast::<Memory>().wrapping_add(self.0);
        StackPointer::new(start.expose_provenance()).unwrap_or(StackPointer::MIN)
    }
}

/// All the fibers are inside this one scope at once, and each counts only its own turns.
fn work(thread: RecorderRef, pages: usize, yielder: &Yielder<(), ()>) {
    scope!(in thread, "work");
    for _ in 0..TURNS {
        touch_pages(pages);
        yielder.suspend(());
    }
}

fn main() -> u8 {
    run().inspect_err(|error| _ = writeln!(Stdout, "{error}")).map_or(1, |()| 0)
}

fn run() -> Result<(), ProbeError> {
    Probes::options().events(&[Event::PAGE_FAULTS]).fibers().set_up()?;
    let recorder = Recorder::attach()?;
    let thread = recorder.handle();
    let idle = Fiber::new(Site::register("idle")?)?;
    let mut queue = [const { None }; FIBERS.len()];
    for (position, (place, (name, pages))) in queue.iter_mut().zip(FIBERS).enumerate() {
        let body = move |yielder: &Yielder<(), ()>, ()| work(thread, pages, yielder);
        *place = Some((
            Fiber::new(Site::register(name)?)?,
            Coroutine::with_stack(StaticStack(position), body),
        ));
    }

    while queue.iter().any(Option::is_some) {
        for place in &mut queue {
            let Some((fiber, coroutine)) = place else { continue };
            thread.switch_to(fiber);
            coroutine.resume(());
            if let Some((fiber, _)) = place.take_if(|(_, coroutine)| coroutine.done()) {
                fiber.end(thread);
            }
        }
        thread.switch_to(&idle);
        touch_pages(IDLE_PAGES);
    }
    idle.end(thread);

    let report = Report::take()?;
    report.write_to(FdRef::STDOUT, Format::Table)?;
    let has_faults = |name: &str, pages: u64| {
        let faults = report.scope(name).and_then(|row| row.events()[0].exact());
        faults.is_some_and(|faults| (pages..pages + SLACK).contains(&faults))
    };
    assert!(FIBERS.iter().all(|(name, pages)| has_faults(name, TURNS * *pages as u64)));
    assert!(has_faults("idle", (TURNS + 1) * IDLE_PAGES as u64));
    assert!(has_faults("work", FIBERS.iter().map(|(_, pages)| TURNS * *pages as u64).sum()));
    Ok(())
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    let _ = writeln!(Stdout, "{info}");
    exit(101)
}
