//! `cargo xtask c`: building and installing the libraries for C and C++.
//!
//! Cargo makes one archive, which also has Rust's runtime and every symbol public. Three objects are cut out of
//! it, each with only the code that its own functions reach, and with every other symbol made private. So none can
//! clash with another Rust library, and a program that uses only the counters links nothing that needs libc.

pub mod declarations;
mod installed;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use installed::{Installed, STRICT, source};
use object::{Object, ObjectSymbol};

use crate::arch::Arch;
use crate::provision::{self, cargo_for};
use crate::shell::{Run, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Its number changes only if the ABI breaks.
const SONAME: &str = "libbareperf.so.0";
/// The probes' linker section gets a new name, since a Rust library beside ours may have one of its own.
const SITES: &str = "bareperf_sites_v2";
const OWN_SITES: &str = "bareperf_c_sites";
const PRELOAD_START: &str = "preload_start";
const INTERPOSED: [&str; 9] = [
    "malloc",
    "free",
    "calloc",
    "realloc",
    "aligned_alloc",
    "posix_memalign",
    "memalign",
    "valloc",
    "pvalloc",
];

#[derive(Debug, clap::Args)]
pub struct Options {
    /// Install into DIR/include and DIR/lib
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
    /// Build for another CPU than this machine's
    #[arg(long)]
    arch: Option<Arch>,
}

pub fn run(options: &Options) -> Result<()> {
    install(options.arch.unwrap_or(Arch::HOST), &options.prefix)?;
    let prefix = std::path::absolute(&options.prefix)?;
    let prefix = prefix.display();
    println!("Installed in {prefix}. Unless the system searches there, set:");
    println!("  PKG_CONFIG_PATH={prefix}/lib/pkgconfig or CMAKE_PREFIX_PATH={prefix}, to build");
    println!("  LD_LIBRARY_PATH={prefix}/lib, to run with the shared library");
    Ok(())
}

/// A cargo inside the crate of the C libraries.
pub fn cargo(arch: Arch) -> Result<Command> {
    let mut cargo = cargo_for(arch)?;
    cargo.current_dir(workspace().join("c")).env_remove("RUSTFLAGS");
    cargo.env("CARGO_TARGET_DIR", workspace().join("target/no-libc"));
    Ok(cargo)
}

pub fn compiler(arch: Arch) -> Result<PathBuf> {
    if arch == Arch::HOST { Ok("cc".into()) } else { provision::cross_linker(arch) }
}

pub fn install(arch: Arch, prefix: &Path) -> Result<()> {
    let target = arch.rust_target();
    cargo(arch)?.args(["build", "--release", "--target", &target]).read()?;
    let staging = tempfile::tempdir()?;
    let cutter = Cutter {
        arch,
        archive: workspace().join(format!("target/no-libc/{target}/release/libbareperf_c.a")),
        directory: staging.path(),
    };
    cutter.make_libraries()?;

    let lib = prefix.join("lib");
    let put = |path: PathBuf, bytes: &[u8]| {
        let directory = path.parent().unwrap_or(prefix);
        // A new file takes the old one's place, since writing into that would crash the programs that have it mapped.
        let partial = path.with_extension("partial");
        fs::create_dir_all(directory)
            .and_then(|()| fs::write(&partial, bytes))
            .and_then(|()| fs::rename(&partial, &path))
            .with_context(|| format!("writing {}", path.display()))
    };
    for name in ["libbareperf.a", SONAME, "libbareperf-malloc.so"] {
        put(lib.join(name), &fs::read(staging.path().join(name))?)?;
    }
    let _ = fs::remove_file(lib.join("libbareperf.so"));
    symlink(SONAME, lib.join("libbareperf.so"))?;
    for (source, destination) in [
        ("include/bareperf.h", "include/bareperf.h"),
        ("bareperf.pc", "lib/pkgconfig/bareperf.pc"),
        ("bareperf-config.cmake", "lib/cmake/bareperf/bareperf-config.cmake"),
        ("bareperf-config-version.cmake", "lib/cmake/bareperf/bareperf-config-version.cmake"),
    ] {
        let text = fs::read_to_string(workspace().join("c").join(source))?;
        put(
            prefix.join(destination),
            text.replace("@VERSION@", VERSION).replace("@SONAME@", SONAME).as_bytes(),
        )?;
    }
    Ok(())
}

struct Cutter<'a> {
    arch: Arch,
    archive: PathBuf,
    directory: &'a Path,
}

impl Cutter<'_> {
    fn make_libraries(&self) -> Result<()> {
        let functions = |files: &[&str]| declarations::functions_in(files);
        self.compiler()?
            .args([
                "-c",
                "-O2",
                "-fPIC",
                "-ffreestanding",
                "-fno-stack-protector",
                "-o",
                "freestanding.o",
            ])
            .arg(workspace().join("c/src/freestanding.c"))
            .read()?;
        // The probes' call at exit would keep all their code.
        let mut objcopy = Command::new(provision::objcopy(self.arch)?);
        objcopy
            .arg("--remove-section=.fini_array")
            .arg(&self.archive)
            .arg("no-exit.a")
            .current_dir(self.directory)
            .read()?;
        self.cut(
            "counters.o",
            &functions(&["counters", "status"])?,
            &["no-exit.a".as_ref(), "freestanding.o".as_ref()],
        )?;
        let needs = self.undefined_in("counters.o")?;
        ensure!(needs.is_empty(), "the counters must need no library, but refer to {needs:?}");
        self.cut(
            "probes.o",
            &functions(&["fibers", "reports", "scopes", "setup"])?,
            &[&self.archive],
        )?;
        let roots: Vec<String> =
            INTERPOSED.into_iter().chain([PRELOAD_START]).map(String::from).collect();
        self.cut("malloc.o", &roots, &[&self.archive])?;

        Command::new("ar")
            .args(["rcsD", "libbareperf.a", "counters.o", "probes.o"])
            .current_dir(self.directory)
            .read()?;
        self.link_shared(SONAME, "bareperf_*", &["counters.o", "probes.o"])?;
        self.link_shared(
            "libbareperf-malloc.so",
            &INTERPOSED.join("; "),
            &["malloc.o", "-ldl", &format!("-Wl,-init={PRELOAD_START}")],
        )
    }

    fn compiler(&self) -> Result<Command> {
        let mut compiler = Command::new(compiler(self.arch)?);
        compiler.current_dir(self.directory);
        Ok(compiler)
    }

    /// Makes an object in which only `roots` are public.
    fn cut(&self, name: &str, roots: &[String], inputs: &[&Path]) -> Result<()> {
        self.compiler()?
            .args([
                "-r",
                "-nostdlib",
                "-fuse-ld=bfd",
                "-Wl,--gc-sections,--force-group-allocation",
                "-o",
                name,
            ])
            .args(roots.iter().map(|root| format!("-Wl,--require-defined={root}")))
            .args(inputs)
            .read()?;
        let mut objcopy = Command::new(provision::objcopy(self.arch)?);
        objcopy.args(roots.iter().map(|root| format!("--keep-global-symbol={root}")));
        // The linker leaves the symbols that the code it dropped referred to.
        objcopy.args(
            self.undefined_in(name)?.iter().map(|symbol| {
                format!("--strip-unneeded-symbol={}", symbol.replace(SITES, OWN_SITES))
            }),
        );
        objcopy.args(["--strip-debug", "--remove-section=.llvm*"]);
        objcopy.arg(format!("--rename-section={SITES}={OWN_SITES}"));
        objcopy.args(
            ["start", "stop"]
                .map(|end| format!("--redefine-sym=__{end}_{SITES}=__{end}_{OWN_SITES}")),
        );
        objcopy.arg(name).current_dir(self.directory).read().map(drop)
    }

    fn undefined_in(&self, name: &str) -> Result<Vec<String>> {
        let bytes = fs::read(self.directory.join(name))?;
        let file = object::File::parse(&*bytes)?;
        let names = file
            .symbols()
            .filter(|symbol| symbol.is_undefined())
            .filter_map(|symbol| symbol.name().ok());
        Ok(names
            .filter(|name| !["", "_GLOBAL_OFFSET_TABLE_"].contains(name))
            .map(String::from)
            .collect())
    }

    fn link_shared(&self, name: &str, exported: &str, inputs: &[&str]) -> Result<()> {
        fs::write(self.directory.join("exports"), format!("{{ global: {exported}; local: *; }};"))?;
        // Binding a function at its first call takes kilobytes of stack, and could come inside `malloc`.
        // Unloading would lose the totals, and leak the descriptors of the threads that are attached.
        let options = format!(
            "-Wl,-soname={name},--version-script=exports,-z,now,-z,relro,-z,defs,-z,nodelete,-Bsymbolic"
        );
        self.compiler()?
            .args(["-shared", "-pthread", &options, "-o", name])
            .args(inputs)
            .read()
            .map(drop)
    }
}
