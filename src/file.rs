//! Writing a file so that a crash or a full disk leaves the earlier one whole.

use crate::Error;
use crate::error::at_path;
use std::io::{ErrorKind, Write};
use std::{fs, path::Path};

/// Writes a new file beside `path`, flushes it to the disk, and only then gives it the name.
pub(crate) fn replace(path: impl AsRef<Path>, bytes: &[u8]) -> Result<(), Error> {
    at_path(path, |path| write_and_rename(path, bytes))
}

/// Creates a folder and those above it that are missing, so that they survive a power cut.
#[cfg(feature = "onnx")]
pub(crate) fn create_folder(path: &Path) -> Result<(), Error> {
    let is_missing = |folder: &&Path| *folder != Path::new("") && !folder.exists();
    let missing = path.ancestors().take_while(is_missing).count();
    at_path(path, |path| Ok(fs::create_dir_all(path)?))?;
    path.ancestors().take(missing).try_for_each(|folder| Ok(Names::of(folder_of(folder))?.flush()?))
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
    // A folder that cannot be flushed shows here, while the earlier file is still in its place.
    let names = Names::of(folder)?;

    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(earlier) = earlier {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(names.flush()?)
}

/// The names in a folder. A power cut undoes a new one until the folder is flushed, which only Unix offers.
struct Names(Option<fs::File>);

impl Names {
    fn of(folder: &Path) -> Result<Self, Error> {
        at_path(folder, |folder| {
            fs::metadata(folder)?;
            Ok(Self(cfg!(unix).then(|| fs::File::open(folder)).transpose()?))
        })
    }

    fn flush(self) -> std::io::Result<()> {
        self.0.map_or(Ok(()), |folder| folder.sync_all())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."))
}
