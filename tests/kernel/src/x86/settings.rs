//! The machine's settings, changed under open counters.

use bareperf_rig::{os, tests};

use super::*;

fn rdpmc_setting(value: u8) -> os::Setting {
    os::Setting::change(&os::core_pmus()[0].join("rdpmc").display().to_string(), value)
}

tests! {
    #[needs(Thorough, Guest, X86Model)]
    fn each_rdpmc_setting_gives_the_kernels_counts() {
        let paths = [ReadPath::Syscall(Fallback::AccessDisabled), ReadPath::UserSpace, ReadPath::UserSpace];
        for (value, path) in (0..).zip(paths) {
            let _setting = rdpmc_setting(value);
            let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap();
            Kernel::new().assert_agrees(&counters, value);
            assert_eq!(counters.read_path(), path);
        }
    }

    #[needs(Thorough, Guest, X86Model)]
    fn reads_go_on_while_rdpmc_stays_allowed() {
        for (from, to) in [(0, 1), (1, 2), (2, 1)] {
            let _first = rdpmc_setting(from);
            let counters = ThreadCounters::open([INSTRUCTIONS]).unwrap();
            let _second = rdpmc_setting(to);
            Kernel::new().assert_agrees(&counters, (from, to));
        }
    }

    #[needs(Thorough, Guest, X86Model)]
    fn the_watchdog_takes_a_counter_and_gives_it_back() {
        let counters = ThreadCounters::open([CYCLES, INSTRUCTIONS]).unwrap();
        let kernel = Kernel::new();
        for round in 0..6 {
            let _setting = os::Setting::kernel("nmi_watchdog", round % 2);
            kernel.assert_agrees(&counters, round);
        }
    }
}
