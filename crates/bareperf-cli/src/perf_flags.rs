//! Telling someone who types a command line of perf's which part of it we lack.

use clap::Error;
use clap::error::{ContextKind, ErrorKind};

/// Flags or commands of perf's, with what to do without them.
type Lacking = &'static [(&'static str, &'static str)];

const ONLY_PERF: &str = "use perf for that";

const OF_STAT: Lacking = &[
    ("--pre --post -S --sync", "run that in a script around `bareperf stat`"),
    (
        "--per-core --per-die --per-socket --per-node --per-cache --per-cluster",
        "-A gives a row for each CPU",
    ),
    ("--all-user --all-kernel", "add :u or :k to each event"),
    ("-g --group", "put the events in braces, as in -e '{cycles,instructions}'"),
    ("-n --null", "-e duration_time counts nothing else"),
    ("-v --verbose", "`bareperf explain` shows how an event is encoded"),
    ("--td-level", "--topdown shows the first two levels, and -M takes others"),
    ("--json-output", "use -j"),
    ("--table", "`bareperf compare` shows how runs differ"),
    ("--scale --no-scale", "estimates are always scaled, and marked"),
    ("--quiet", "use -o /dev/null"),
    (
        "-T --transaction -b --bpf-prog --bpf-counters --bpf-attr-map --control --cputype --filter \
         --for-each-cgroup --hybrid-merge --interval-clear --iostat --metric-no-group \
         --metric-no-merge --metric-no-threshold --metric-only --no-csv-summary --no-merge \
         --percore-show-thread --pfm-events --smi-cost --summary",
        ONLY_PERF,
    ),
];

const OF_RECORD: Lacking = &[
    ("--all-user --all-kernel", "add :u or :k to each event"),
    ("-T --timestamp -P --period", "every sample has its time and its period"),
    ("--sample-cpu", "with -a or -C every sample has its CPU"),
    (
        "-N --no-buildid-cache -B --no-buildid --buildid-mmap",
        "build ids are recorded, and no cache is kept",
    ),
    (
        "-z --compression-level",
        "--flamegraph and --folded keep the file small, by unwinding at once",
    ),
    ("-v --verbose", "`bareperf explain` shows how an event is encoded"),
    ("--group", "put the events in braces, and each is sampled"),
    (
        "-b --branch-any -j --branch-filter -d --data -D --delay -G --cgroup -i --no-inherit -I \
         --intr-regs -n --no-samples -r --realtime -R --raw-samples -s --stat -S --snapshot -u --uid \
         -W --weight --affinity --aio --all-cgroups --aux-sample --buildid-all --code-page-size \
         --control --data-page-size --debuginfod --dry-run --exclude-perf --filter --kcore \
         --kernel-callchains --max-size --mmap-flush --namespaces --no-bpf-event --no-buffering \
         --off-cpu --per-thread --pfm-events --phys-data --proc-map-timeout --running-time \
         --sample-identifier --strict-freq --switch-events --switch-max-files --switch-output \
         --switch-output-event --synth --tail-synthesize --threads --timestamp-boundary \
         --timestamp-filename --transaction --user-callchains --user-regs --vmlinux",
        ONLY_PERF,
    ),
];

const COMMANDS: Lacking = &[
    (
        "report script annotate diff evlist inject archive buildid-list",
        "perf can read the file that `bareperf record` writes",
    ),
    ("top trace mem c2c sched lock kmem kvm ftrace timechart", ONLY_PERF),
    ("probe", "name the place in the event, as in -e kprobe:do_sys_openat2"),
];

/// The same error, unless it is about something that perf has.
pub fn explained(error: Error) -> Error {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    let (context, lacking, kind) = match (error.kind(), command.to_str()) {
        (ErrorKind::UnknownArgument, Some("stat")) => (ContextKind::InvalidArg, OF_STAT, "a flag"),
        (ErrorKind::UnknownArgument, Some("record")) => {
            (ContextKind::InvalidArg, OF_RECORD, "a flag")
        }
        (ErrorKind::InvalidSubcommand, _) => {
            (ContextKind::InvalidSubcommand, COMMANDS, "a command")
        }
        _ => return error,
    };
    let word = error.get(context).map(ToString::to_string).unwrap_or_default();
    match lacking.iter().find(|(words, _)| words.split_whitespace().any(|known| known == word)) {
        Some((_, advice)) => Error::raw(
            error.kind(),
            format!("`{word}` is {kind} of perf's that bareperf does not have; {advice}\n"),
        ),
        None => error,
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[test]
    fn no_flag_that_we_have_is_listed_as_lacking() {
        for (command, lacking) in [("stat", OF_STAT), ("record", OF_RECORD)] {
            for flag in lacking.iter().flat_map(|(words, _)| words.split_whitespace()) {
                let error = crate::Command::try_parse_from(["bareperf", command, flag, "true"])
                    .unwrap_err();
                assert_eq!(error.kind(), ErrorKind::UnknownArgument, "{command} {flag}");
            }
        }
    }
}
