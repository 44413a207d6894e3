//! Lists the console's files for `src/console.rs` to embed, and names their edition.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDER: &str = "console";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={FOLDER}");
    let (mut rows, mut edition) = (String::new(), DefaultHasher::new());
    for file in files_in(Path::new(FOLDER))? {
        let Some(kind) = media_type(&file) else { continue };
        let name = file.strip_prefix(FOLDER).map_err(io::Error::other)?.display().to_string();
        (&name, fs::read(&file)?).hash(&mut edition);
        rows += &format!("embed!({name:?}, {kind:?}),\n");
    }
    println!("cargo::rustc-env=CONSOLE_EDITION={:016x}", edition.finish());
    let out = env::var("OUT_DIR").map_err(io::Error::other)?;
    fs::write(Path::new(&out).join("console.rs"), format!("&[{rows}]"))
}

fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        files.extend(if path.is_dir() { files_in(&path)? } else { vec![path] });
    }
    files.sort();
    Ok(files)
}

/// Other files, such as the linters' settings, are not served.
fn media_type(file: &Path) -> Option<&'static str> {
    match file.extension()?.to_str()? {
        "js" => Some("text/javascript; charset=utf-8"),
        "css" => Some("text/css; charset=utf-8"),
        "svg" => Some("image/svg+xml"),
        "txt" => Some("text/plain; charset=utf-8"),
        _ => None,
    }
}
