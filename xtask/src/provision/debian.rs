//! What runs inside the guests, from Debian, whichever system the host runs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use object::read::elf::{Dyn, ElfFile64};
use object::{Endianness, elf};

use super::apt::{Apt, fetched};
use crate::arch::Arch;
use crate::shell::{Run, cache};

const MIRROR_VARIABLE: &str = "BAREPERF_DEBIAN_MIRROR";
const KEYRING: &str = "usr/share/keyrings/debian-archive-keyring.gpg";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    V5_10,
    V6_1,
    V6_12,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Release {
    Bullseye,
    Bookworm,
}

impl Release {
    fn name(self) -> &'static str {
        match self {
            Self::Bullseye => "bullseye",
            Self::Bookworm => "bookworm",
        }
    }
}

/// The path of the kernel's image.
pub fn kernel(kernel: Kernel, arch: Arch) -> Result<PathBuf> {
    let (release, series) = match kernel {
        Kernel::V5_10 => (Release::Bullseye, ""),
        Kernel::V6_1 => (Release::Bookworm, ""),
        Kernel::V6_12 => (Release::Bookworm, "-6.12"),
    };
    let package = format!("linux-image{series}-cloud-{}", arch.debian());
    let name = format!("{}-{package}", release.name());
    let directory = fetched(&name, |directory| {
        let apt = apt_for(release, arch)?;
        let unpacked = tempfile::tempdir_in(directory)?;
        apt.unpack(&[apt.behind(&package)?], unpacked.path())?;
        let mut boot = fs::read_dir(unpacked.path().join("boot"))?.filter_map(Result::ok);
        let image = boot
            .find(|file| file.file_name().to_string_lossy().starts_with("vmlinuz"))
            .context("no image")?;
        Ok(fs::rename(image.path(), directory.join("vmlinuz"))?)
    });
    let directory = directory.with_context(|| {
        format!(
            "no guest kernel; set {MIRROR_VARIABLE} to a Debian mirror, or copy the image of {package} in {} \
             to target/rig/unpacked/{name}/vmlinuz",
            release.name()
        )
    })?;
    Ok(directory.join("vmlinuz"))
}

/// A directory with `bin/perf`, and in `lib` the libraries that it needs.
pub fn perf(arch: Arch) -> Result<PathBuf> {
    fetched(&format!("perf-{}", arch.debian()), |directory| {
        let apt = apt_for(Release::Bookworm, arch)?;
        let root = tempfile::tempdir_in(directory)?;
        let mut packages = apt.with_dependencies(&["linux-perf"])?;
        packages.retain(|package| {
            package.starts_with("lib") || ["linux-perf", "zlib1g"].contains(&package.as_str())
        });
        apt.unpack(&packages, root.path())?;
        let folders = ["usr/lib", "lib"]
            .map(|lib| root.path().join(format!("{lib}/{}-linux-gnu", arch.name())));
        let mut wanted = vec![(root.path().join("usr/bin/perf"), directory.join("bin/perf"))];
        while let Some((from, to)) = wanted.pop() {
            fs::create_dir_all(to.parent().unwrap_or(directory))?;
            fs::copy(&from, &to)?;
            for name in needed_libraries(&to)?
                .into_iter()
                .filter(|name| !directory.join("lib").join(name).exists())
            {
                let found = folders
                    .iter()
                    .map(|folder| folder.join(&name))
                    .find(|library| library.exists());
                wanted.push((
                    found.with_context(|| format!("no package has {name}"))?,
                    directory.join("lib").join(&name),
                ));
            }
        }
        if arch == Arch::X86_64 {
            // Its programs look for the loader there.
            const LOADER: &str = "ld-linux-x86-64.so.2";
            fs::create_dir(directory.join("lib64"))?;
            fs::copy(directory.join("lib").join(LOADER), directory.join("lib64").join(LOADER))?;
        }
        Ok(())
    })
    .with_context(|| format!("no perf for the guest; set {MIRROR_VARIABLE} to a Debian mirror"))
}

fn needed_libraries(program: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(program)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes)?;
    let endian = file.endian();
    let sections = file.elf_section_table();
    let (entries, strings) = sections.dynamic(endian, &*bytes)?.context("no dynamic section")?;
    let strings = sections.strings(endian, &*bytes, strings)?;
    let needed = entries.iter().filter(|entry| entry.d_tag(endian) == elf::DT_NEEDED);
    needed.map(|entry| Ok(str::from_utf8(entry.string(endian, strings)?)?.to_owned())).collect()
}

/// apt as an empty Debian system of that release and architecture would have it.
pub(super) fn apt_for(release: Release, arch: Arch) -> Result<Apt> {
    let release = release.name();
    let name = format!("{release}-{}", arch.debian());
    let state = cache(&format!("apt/{name}"))?;
    let mirror = mirror()?;
    let options = format!("[signed-by={}]", keyring()?.display());
    let mut sources = String::new();
    for kind in ["deb", "deb-src"] {
        sources += &format!("{kind} {options} {mirror} {release} main\n");
        sources += &format!("{kind} {options} {mirror}-security {release}-security main\n");
    }
    fs::write(state.join("sources.list"), sources)?;
    fs::write(state.join("status"), "")?;
    fs::create_dir_all(state.join("none"))?;
    let state = state.display();
    let arch = arch.debian();
    let settings = format!(
        "Dir::Etc::SourceList \"{state}/sources.list\";\nDir::Etc::SourceParts \"{state}/none\";\n\
         Dir::State::status \"{state}/status\";\nAPT::Architecture \"{arch}\";\n\
         #clear APT::Architectures;\nAPT::Architectures {{ \"{arch}\"; }};\n"
    );
    Apt::new(&name, &settings)
}

/// The mirror that the user named, or that this machine uses, or that apt's own templates name.
fn mirror() -> Result<String> {
    let named = match std::env::var(MIRROR_VARIABLE) {
        Ok(mirror) => mirror,
        Err(_) => fs::read_to_string(fetched("debian-mirror", find_mirror)?.join("address"))?,
    };
    Ok(named.trim().trim_end_matches('/').to_owned())
}

fn find_mirror(directory: &Path) -> Result<()> {
    let apt = Apt::of_this_machine()?;
    let in_use =
        apt.get().args(["indextargets", "--format", "$(REPO_URI)", "Label: Debian"]).read()?;
    let address = match in_use.lines().find(|uri| uri.ends_with("/debian/")) {
        Some(address) => address.to_owned(),
        None => {
            apt.unpack(&["python-apt-common"], directory)?;
            let template =
                fs::read_to_string(directory.join("usr/share/python-apt/templates/Debian.info"))?;
            template
                .lines()
                .find_map(|line| line.strip_prefix("BaseURI: "))
                .context("no mirror is known")?
                .to_owned()
        }
    };
    Ok(fs::write(directory.join("address"), address)?)
}

fn keyring() -> Result<PathBuf> {
    let installed = Path::new("/").join(KEYRING);
    if installed.exists() {
        return Ok(installed);
    }
    let package = "debian-archive-keyring";
    Ok(fetched(package, |directory| Apt::of_this_machine()?.unpack(&[package], directory))?
        .join(KEYRING))
}
