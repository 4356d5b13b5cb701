//! The tests of `libbareperf-malloc.so`, in programs that know nothing of it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::c::row_in;
use super::report::Report;
use super::suite::Depth;
use crate::c::{Installed, source};
use crate::provision;
use crate::shell::Run;

const PLACE: &str = "host, preloaded";

/// Each is run by bash, in an empty directory.
const HOSTS: [(&str, &str); 4] = [
    (
        "bash with redirections",
        r#"seq 3000 >lines; for fd in 3 4 9 10 200 255 1023; do eval "exec $fd<lines"; n=0
           while read -r -u $fd line; do n=$((n + line)); done; echo $fd $n; eval "exec $fd<&-"; done
           (echo inner >&2) 2>&1 | cat; echo "$(exit 3; echo $?)"; exit 5"#,
    ),
    (
        "Python with threads and subprocess",
        r#"python3 -c '
import os, subprocess, threading
def work(n): results[n] = (sum(len(str(i) * 200) for i in range(3000)), subprocess.check_output(["echo", str(n)]))
results = {}; threads = [threading.Thread(target=work, args=(n,)) for n in range(6)]
[t.start() for t in threads]; [t.join() for t in threads]
os.closerange(3, 1024); work(6); print(sorted(results.items()), os.open("/dev/null", 0))'"#,
    ),
    (
        "git",
        r#"export GIT_CONFIG_GLOBAL=/dev/null GIT_{AUTHOR,COMMITTER}_{NAME=test,EMAIL=,DATE='@0 +0000'}
           git init --quiet --initial-branch=main && seq 9000 >a && git add a && git commit --quiet --message=one &&
           git gc --quiet && git log --stat && git grep --count 7"#,
    ),
    (
        "sort on several threads",
        "seq 300000 | sort --parallel=4 --buffer-size=40M --reverse | cksum",
    ),
];

pub fn run(report: &mut Report, installed: &Installed, depth: Depth) {
    let library = installed.path("lib/libbareperf-malloc.so");
    for one_in in ["1", "100"] {
        report.check(PLACE, &format!("known calls, one in {one_in}"), || {
            known_calls(installed, &library, one_in)
        });
    }
    report.check(PLACE, "a rude host", || {
        let program = build(installed, "rude_host")?;
        is_unchanged(&library, &format!("ulimit -n 1024; '{}'", program.display()))
    });
    for (name, script) in HOSTS {
        report.check(PLACE, name, || is_unchanged(&library, script));
    }
    report.check(PLACE, "a bad setting", || {
        let mut host = Command::new("sh");
        host.args([
            "-c",
            "LD_PRELOAD=$0 BAREPERF_REPORT=/dev/null BAREPERF_ONE_IN=0 /bin/echo runs 2>&1",
        ]);
        let output = host.arg(&library).read()?;
        ensure!(
            output.starts_with("bareperf: BAREPERF_ONE_IN is ignored")
                && output.ends_with("\nruns\n"),
            "{output}"
        );
        Ok(())
    });
    if depth == Depth::Thorough {
        for name in provision::ALLOCATORS {
            report.check(PLACE, &format!("known calls, over {name}"), || {
                let both =
                    format!("{} {}", library.display(), provision::allocator(name)?.display());
                known_calls(installed, Path::new(&both), "1")
            });
        }
    }
}

fn build(installed: &Installed, name: &str) -> Result<std::path::PathBuf> {
    let program = installed.path(name);
    let mut compiler = installed.compiler()?;
    compiler
        .args(["-fno-builtin", "-pthread", "-o"])
        .arg(&program)
        .arg(source(&format!("{name}.c")))
        .read()?;
    Ok(program)
}

fn known_calls(installed: &Installed, preload: &Path, one_in: &str) -> Result<()> {
    const ROUNDS: u64 = 4 * 10_000;
    let file = installed.path("known.json");
    let mut program = Command::new(build(installed, "known_calls")?);
    program.env("LD_PRELOAD", preload).env("BAREPERF_REPORT", &file).env("BAREPERF_ONE_IN", one_in);
    program.env("BAREPERF_EVENTS", "page-faults:u").read()?;
    let sized = [
        ("malloc[<=4K]", 3000),
        ("realloc[<=8K]", 5000),
        ("calloc[<=16K]", 10_000),
        ("aligned_alloc[<=128]", 128),
        ("posix_memalign[<=64]", 40),
    ];
    let status = if one_in == "1" { "exact" } else { "scaled" };
    for (name, size) in sized {
        let row = row_in(&file, "scopes", name)?;
        let is_right =
            row["calls"] == ROUNDS && row["bytes"] == ROUNDS * size && row["status"] == status;
        ensure!(is_right && row["p99_ns"].is_u64(), "{row}");
        ensure!(
            row_in(&file, "slow_calls", name)?["tag"] == size,
            "the tag of {name} is not its size"
        );
    }
    let largest = row_in(&file, "scopes", "malloc[>16M]")?;
    ensure!(largest["calls"] == 2 && largest["bytes"] == 32 << 20, "{largest}");
    // The C library frees a little for each thread.
    let frees = row_in(&file, "scopes", "free")?["calls"].as_u64().unwrap_or(0);
    ensure!((5 * ROUNDS..5 * ROUNDS + 40).contains(&frees), "{frees} calls of free");
    Ok(())
}

/// Whether the script's output and status are the same under the library, which must have measured it.
fn is_unchanged(library: &Path, script: &str) -> Result<()> {
    let reports = tempfile::tempdir()?;
    let outcome = |preload: &Path| -> Result<_> {
        let directory = tempfile::tempdir()?;
        let mut bash = Command::new("bash");
        bash.args(["-c", script]).current_dir(&directory).env("LD_PRELOAD", preload);
        bash.env("BAREPERF_EVENTS", "page-faults:u,task-clock")
            .env("BAREPERF_REPORT", reports.path().join("%p.csv"));
        let output = bash.output()?;
        Ok((output.status, String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?))
    };
    let [plain, measured] = [outcome(Path::new(""))?, outcome(library)?];
    ensure!(
        plain == measured && !plain.1.is_empty() && plain.2.is_empty(),
        "{plain:?}\nagainst\n{measured:?}"
    );
    let mut files =
        fs::read_dir(&reports)?.filter_map(|file| fs::read_to_string(file.ok()?.path()).ok());
    ensure!(files.any(|text| text.contains("malloc[")), "nothing was measured");
    Ok(())
}
