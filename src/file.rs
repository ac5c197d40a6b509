//! Writing a file so that a crash or a full disk leaves the earlier one whole.

use crate::Error;
use crate::error::at_path;
use std::{fs, io::Write, path::Path};

/// Writes a new file beside `path`, flushes it to the disk, and only then gives it the name.
pub(crate) fn replace(path: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
    at_path(path, |path| {
        // A link keeps pointing to the file, and the file keeps its permissions.
        let path = &fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let earlier = fs::metadata(path).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(Error::Invalid("it exists and is not a file"));
        } else if earlier.as_ref().is_some_and(|earlier| earlier.permissions().readonly()) {
            return Err(Error::Invalid("it is read-only"));
        }
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        fs::metadata(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
        if let Some(earlier) = earlier {
            file.as_file().set_permissions(earlier.permissions())?;
        }
        file.as_file_mut().write_all(bytes)?;
        file.as_file().sync_all()?;
        file.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    })
}
