//! Events that children inherit.

use bareperf::*;
use bareperf_rig::{os, tests};

use crate::support::*;
use crate::workloads;

/// With parent and child on one CPU, the kernel would swap their events, and the child's `exec`
/// would disarm the parent's.
fn counts_every_child(event: Event, workload: &str, each: u64) {
    os::pin_to_cpu(os::current_cpu());
    let counter = Counter::open(event, ME.inherit().enable_on_exec()).unwrap();
    for children in 1..=8 {
        assert!(workloads::command(workload).status().unwrap().success());
        let count = counter.read().unwrap();
        assert!(count.value().estimate() >= Some(children * each), "after {children}: {count}");
    }
}

tests! {
    fn later_children_start_at_their_exec_too() {
        counts_every_child(Event::PAGE_FAULTS.user(), "fault-500", 500);
    }

    #[needs(Instructions)]
    fn later_children_start_their_hardware_events_too() {
        counts_every_child(Event::INSTRUCTIONS.user(), "run-20m-instructions", 19_800_000);
    }

    #[needs(Instructions)]
    fn a_group_with_a_software_event_first_keeps_its_order() {
        let group = Group::open([Event::PAGE_FAULTS.user(), Event::INSTRUCTIONS.user()], ME.inherit()).unwrap();
        group.start().unwrap();
        os::in_child(|| {
            bareperf_rig::workload::touch_pages(1000);
            bareperf_rig::workload::run_instructions(10_000_000);
        });
        group.stop().unwrap();
        let [faults, instructions] = group.read().unwrap().map(|count| count.raw());
        assert!((1000..1200).contains(&faults) && (9_900_000..11_000_000).contains(&instructions), "{faults} {instructions}");
    }

    #[needs(Root, Uprobes)]
    fn a_probe_that_would_break_forks_is_refused() {
        let offset = os::file_offset(workloads::probed_function as fn() as usize);
        let probe = Names::new().event(&format!("uprobe:/proc/self/exe:{offset:#x}")).unwrap();
        assert_error(Counter::open(&probe, ME.inherit()), ErrorKind::InvalidInput, "cannot be inherited");
        assert_error(Counter::open(&probe, Target::process(current_pid())), ErrorKind::InvalidInput, "cannot be inherited");
    }
}
