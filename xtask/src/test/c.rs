//! The tests of the C libraries. They are installed and used outside the checkout, as a user would.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSymbol};
use serde_json::Value;

use super::report::Report;
use super::suite::Depth;
use crate::arch::Arch;
use crate::c::{Installed, STRICT, declarations, source};
use crate::provision::{self, tool};
use crate::shell::Run;

const PLACE: &str = "host, C";

pub fn run(report: &mut Report, depth: Depth) -> Result<()> {
    let installed = Installed::temporarily(Arch::HOST)?;
    report.check(PLACE, "the header agrees with the Rust", || agrees_with_the_rust(&installed));
    report.check(PLACE, "only our names are exported", || exports_only_our_names(&installed));
    report.check(PLACE, "gcc finds no fault with the header", || {
        is_clean(&installed, Path::new("gcc"))
    });
    for name in ["counters", "probes"] {
        for linking in ["", "-static"] {
            report.check(PLACE, &format!("{name}.c by pkg-config {linking}"), || {
                by_pkg_config(&installed, name, linking)
            });
        }
    }
    report.check(PLACE, "a jump past a scope does not compile", || {
        let why = installed
            .compiler()?
            .arg("-fsyntax-only")
            .arg(source("jump.c"))
            .read()
            .err()
            .context("it compiles")?;
        ensure!(why.to_string().contains("jump"), "{why}");
        Ok(())
    });
    report.check(PLACE, "no libc", || run_alone(&installed.without_libc()?));
    report.check(PLACE, "beside another Rust library", || beside_rust(&installed));
    super::preload::run(report, &installed, depth);
    if depth == Depth::Thorough {
        report.check(PLACE, "clang finds no fault with the header", || {
            is_clean(&installed, &tool("clang", &["clang"], "")?)
        });
        report.check(PLACE, "musl", || with_musl(&installed));
        report.check(PLACE, "C++ by CMake", || by_cmake(&installed));
    }
    Ok(())
}

fn run_alone(program: &Path) -> Result<()> {
    Command::new(program).read().map(drop)
}

fn agrees_with_the_rust(installed: &Installed) -> Result<()> {
    let file = installed.path("agrees.c");
    let assertions = declarations::assertions()?;
    let compiles = |text: &str| {
        fs::write(&file, text)?;
        installed.compiler()?.args(["-std=c11", "-fsyntax-only"]).arg(&file).read()
    };
    compiles(&assertions)?;
    ensure!(
        compiles(&assertions.replace("uint64_t *", "uint32_t *")).is_err(),
        "the check cannot fail"
    );

    let header = declarations::header()?;
    let words = header
        .split(|character: char| !character.is_ascii_alphanumeric() && !"_(".contains(character));
    let called = words.filter_map(|word| word.split_once('(')).map(|(name, _)| name);
    let unknown: Vec<&str> = called
        .filter(|name| {
            name.starts_with("bareperf_")
                && !["bareperf_callback", "bareperf_guard_end_"].contains(name)
                && !assertions.contains(&format!("&{name},"))
        })
        .collect();
    ensure!(unknown.is_empty(), "the Rust lacks {unknown:?}");
    Ok(())
}

fn exports_only_our_names(installed: &Installed) -> Result<()> {
    let public = |bytes: &[u8]| -> Result<Vec<String>> {
        let file = object::File::parse(bytes)?;
        let symbols = file.symbols().chain(file.dynamic_symbols());
        let defined = symbols.filter(|symbol| symbol.is_global() && !symbol.is_undefined());
        defined.map(|symbol| Ok(symbol.name()?.to_owned())).collect()
    };
    let archive = fs::read(installed.path("lib/libbareperf.a"))?;
    let mut in_archive = BTreeSet::new();
    for member in object::read::archive::ArchiveFile::parse(&*archive)?.members() {
        in_archive.extend(public(member?.data(&*archive)?)?);
    }
    let in_shared = BTreeSet::from_iter(public(&fs::read(installed.path("lib/libbareperf.so"))?)?);
    ensure!(
        in_archive == in_shared && !in_shared.is_empty(),
        "{in_archive:?} against {in_shared:?}"
    );
    ensure!(in_shared.iter().all(|name| name.starts_with("bareperf_")), "{in_shared:?}");
    Ok(())
}

/// As C99 and as C++11, with the probes on and off.
fn is_clean(installed: &Installed, compiler: &Path) -> Result<()> {
    let object = installed.path("clean.o");
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        for switch in ["-UBAREPERF_DISABLED", "-DBAREPERF_DISABLED"] {
            let mut compile = Command::new(compiler);
            compile.args(language).args(STRICT).args([
                switch,
                "-Wshadow",
                "-Wvla",
                "-Wconversion",
                "-O2",
                "-c",
            ]);
            compile
                .arg("-I")
                .arg(installed.path("include"))
                .arg(source("disabled.c"))
                .arg("-o")
                .arg(&object)
                .read()?;
            let bytes = fs::read(&object)?;
            let has_traces = bytes.windows(8).any(|window| window == b"VANISHES")
                || object::File::parse(&*bytes)?.symbols().any(|symbol| {
                    symbol.is_undefined()
                        && !symbol.is_weak()
                        && symbol.name().is_ok_and(|name| name.starts_with("bareperf"))
                });
            ensure!(has_traces == switch.starts_with("-U"), "{switch} makes no difference");
        }
    }
    Ok(())
}

pub fn by_pkg_config(installed: &Installed, name: &str, linking: &str) -> Result<()> {
    let mut pkg_config = Command::new(tool("pkgconf", &["pkgconf"], "")?);
    pkg_config
        .env("PKG_CONFIG_PATH", installed.path("lib/pkgconfig"))
        .args(["--cflags", "--libs", "bareperf"]);
    let flags = pkg_config.args((!linking.is_empty()).then_some("--static")).read()? + linking;
    let program = installed.path(name);
    let mut compile = Command::new("cc");
    compile.args(STRICT).args(["-std=c99", "-D_GNU_SOURCE", "-pthread", "-O1", "-o"]).arg(&program);
    compile.arg(source(&format!("{name}.c"))).args(flags.split_whitespace()).read()?;
    Command::new(&program).env("LD_LIBRARY_PATH", installed.path("lib")).read()?;
    ensure!(run_alone(&program).is_ok() != linking.is_empty(), "it is not linked as was asked");
    Ok(())
}

fn by_cmake(installed: &Installed) -> Result<()> {
    let cmake = tool("cmake", &["cmake"], "")?;
    let build = installed.path("cmake-build");
    let mut configure = Command::new(&cmake);
    configure
        .arg("-S")
        .arg(source("cmake"))
        .arg("-B")
        .arg(&build)
        .env("CMAKE_PREFIX_PATH", installed.path(""))
        .read()?;
    Command::new(&cmake).arg("--build").arg(&build).read()?;
    for name in ["dynamic", "static"] {
        let mut program = Command::new(build.join(name));
        let file = build.join(format!("{name}.json"));
        program.env("BAREPERF_EVENTS", "page-faults:u").env("BAREPERF_REPORT", &file).read()?;
        let row = row_in(&file, "scopes", "fill")?;
        ensure!(
            row["calls"] == 3
                && row["unfinished"] == 0
                && row["events"][0]["total"].as_u64() > Some(0),
            "{row}"
        );
    }
    Ok(())
}

fn with_musl(installed: &Installed) -> Result<()> {
    let musl = provision::musl()?;
    for name in ["counters", "probes"] {
        let program = installed.path(name);
        let mut compiler = installed.compiler()?;
        compiler.args(["-static", "-nostdinc", "-nostdlib", "-isystem"]).arg(&musl.headers);
        compiler.args(["crt1.o", "crti.o"].map(|file| musl.libraries.join(file)));
        compiler.arg(source(&format!("{name}.c"))).arg(installed.path("lib/libbareperf.a"));
        compiler.args(["libc.a", "crtn.o"].map(|file| musl.libraries.join(file)));
        compiler.args(["-lgcc", "-o"]).arg(&program).read()?;
        run_alone(&program)?;
    }
    Ok(())
}

/// One row of a report in JSON.
pub fn row_in(file: &Path, section: &str, name: &str) -> Result<Value> {
    let json: Value = fs::read_to_string(file)?.parse()?;
    let mut rows = json[section].as_array().into_iter().flatten();
    rows.find(|row| row["name"] == name).cloned().with_context(|| format!("there is no row {name}"))
}

fn beside_rust(installed: &Installed) -> Result<()> {
    let other = installed.path("libother.a");
    Command::new("rustc")
        .args(["--edition=2024", "--crate-type=staticlib", "-o"])
        .arg(&other)
        .arg(source("beside.rs"))
        .read()?;
    let ours = installed.path("lib/libbareperf.a");
    for order in [[&other, &ours], [&ours, &other]] {
        let program: PathBuf = installed.path("beside");
        installed
            .compiler()?
            .arg(source("beside.c"))
            .args(order)
            .args(["-pthread", "-ldl", "-o"])
            .arg(&program)
            .read()?;
        run_alone(&program)?;
    }
    Ok(())
}
