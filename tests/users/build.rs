//! Makes a function of each Rust example in the README and the manual.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let mut pages = vec![PathBuf::from("../../README.md"), PathBuf::from("../../docs")];
    // A packaged copy of this crate has no manual beside it.
    pages.retain(|page| page.exists());
    for page in &pages {
        println!("cargo::rerun-if-changed={}", page.display());
    }
    if let Some(manual) = pages.pop() {
        pages.extend(
            fs::read_dir(manual)?
                .map(|page| page.map(|page| page.path()))
                .collect::<io::Result<Vec<PathBuf>>>()?,
        );
    }

    let mut functions = String::new();
    let mut first_program = String::new();
    for page in
        pages.iter().filter(|page| page.extension().is_some_and(|extension| extension == "md"))
    {
        let name =
            page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        for (number, block) in fs::read_to_string(page)?.split("\n```rust").skip(1).enumerate() {
            let mut code = block.split_once("\n```").map_or(block, |(code, _)| code).to_owned();
            // Each later step of the tutorial replaces a part of its first program.
            if name == "tutorial" && number == 0 {
                first_program.clone_from(&code);
            } else if name == "tutorial" {
                code = format!("{first_program}\n{{{code}\n}}");
            }
            functions += &format!(
                "fn {name}_{number}() -> Result<(), Box<dyn std::error::Error>> {{{code}\nOk(())\n}}\n"
            );
        }
    }
    assert!(pages.is_empty() || functions.contains("fn readme_0"), "the examples were not found");
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("manual.rs"), functions)
}
