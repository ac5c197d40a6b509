//! Writing a file so that a crash or a full disk leaves the earlier one whole.

use crate::Error;
use crate::error::at_path;
use std::io::{ErrorKind, Write};
use std::{fs, path::Path};

/// Writes a new file beside `path`, flushes it to the disk, and only then gives it the name.
pub(crate) fn replace(path: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
    at_path(path, |path| write_and_rename(path, bytes))
}

fn write_and_rename(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    // This also fails on a circle of links, so the loop below ends.
    let earlier = match fs::metadata(path) {
        Ok(earlier) if !earlier.is_file() => return Err(Error::Invalid("it exists and is not a file")),
        Ok(earlier) if earlier.permissions().readonly() => return Err(Error::Invalid("it is read-only")),
        Ok(earlier) => Some(earlier),
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        Err(cause) => return Err(cause.into()),
    };
    // A link keeps pointing to the file, which need not exist yet.
    let mut path = path.to_path_buf();
    while let Ok(target) = fs::read_link(&path) {
        path = folder_of(&path).join(target);
    }
    let folder = folder_of(&path);
    at_path(folder, |folder| Ok(fs::metadata(folder)?))?;
    #[cfg(unix)]
    let open_folder = at_path(folder, |folder| Ok(fs::File::open(folder)?))?;

    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(earlier) = earlier {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    // The name is part of the folder, and a power cut would undo the renaming until that is on the disk too.
    #[cfg(unix)]
    open_folder.sync_all()?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
