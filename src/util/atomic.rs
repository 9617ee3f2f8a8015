//! Writing a file so that a reader sees the old one or the whole new one.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Writes what `fill` gives it to a file that is private to its owner. `-` is standard output.
pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if path == Path::new("-") {
        return fill(&mut io::stdout().lock());
    }
    replace(path, fill).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    if is_stream(path) {
        return fill(&mut File::options().write(true).open(path)?);
    }
    let path = resolve(path)?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = BufWriter::new(
        tempfile::Builder::new()
            .prefix(".hangpoint-")
            .tempfile_in(folder)?,
    );
    fill(&mut file)?;
    let file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.persist(&path).map_err(|error| error.error)?;
    Ok(())
}

/// The file that writing to `path` replaces or creates, with every link followed.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    if let Ok(existing) = dunce::canonicalize(path) {
        return Ok(existing);
    }
    let path = std::path::absolute(path)?;
    let folder = dunce::canonicalize(path.parent().unwrap_or(&path))?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

/// Whether a path is a device or a pipe, such as /dev/stdout, which cannot be replaced.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| !metadata.is_file())
}
