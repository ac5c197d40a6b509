//! Finding the class folders and their files, and telling when a path is a level too high.

use super::decode::is_picture;
use crate::Error;
use crate::error::{at_path, plain};
use alloc::collections::BTreeSet;
use alloc::{format, string::String, vec::Vec};
use std::path::{Path, PathBuf};

/// What a folder holds directly, in the order of the names, without what systems and file servers leave there.
pub(super) struct Listing {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
}

impl Listing {
    pub fn of(folder: &Path) -> Result<Self, Error> {
        const SYSTEM: [&str; 9] = [
            "thumbs.db",
            "ehthumbs.db",
            "desktop.ini",
            "$recycle.bin",
            "system volume information",
            "__macosx",
            "icon\r",
            "@eadir",
            "lost+found",
        ];
        let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, Error>>()?;
        paths.retain(|path| {
            let name = name_of(path).to_lowercase();
            !name.starts_with('.') && !SYSTEM.contains(&name.as_str())
        });
        paths.sort_unstable();
        let (folders, files) = paths.into_iter().partition(|path| path.is_dir());
        Ok(Self { files, folders })
    }

    pub fn folder_names(&self) -> Vec<String> {
        self.folders.iter().map(|folder| name_of(folder)).collect()
    }

    /// The names of the folders, if no picture lies beside them. Only then could they be classes.
    fn possible_classes(&self) -> Vec<String> {
        let is_a_class = self.folders.is_empty() || self.files.iter().any(|file| is_picture(file));
        if is_a_class { Vec::new() } else { self.folder_names() }
    }

    /// The files at any depth of the folder `class` of `root`, given that folder's listing. Each folder's own files
    /// come before those below it. Links are followed, and a folder that is left out goes to `skipped`.
    pub fn all_files(self, root: &Path, class: &Path, skipped: &mut Vec<Error>) -> Result<Vec<PathBuf>, Error> {
        // A link to one of these would go round in circles, or bring in the other classes.
        let (root, class) = (root.canonicalize()?, class.canonicalize()?);
        let mut seen: BTreeSet<PathBuf> = root.ancestors().chain(class.ancestors()).map(PathBuf::from).collect();
        let (mut files, mut waiting) = (self.files, self.folders);
        waiting.reverse();
        while let Some(folder) = waiting.pop() {
            let listing = at_path(folder, |folder| {
                if !seen.insert(folder.canonicalize()?) {
                    return Err(Error::Invalid("through a link, it is a folder that is read already or lies above"));
                }
                Self::of(folder)
            });
            match listing {
                Ok(listing) => {
                    files.extend(listing.files);
                    waiting.extend(listing.folders.into_iter().rev());
                }
                Err(error) => skipped.push(error),
            }
        }
        Ok(files)
    }
}

/// Refuses folders, given by their names and listings, that look like parts of a data set and not like its classes.
pub(super) fn check_level(names: &[String], listings: &[Listing]) -> Result<(), Error> {
    let inner: Vec<Vec<String>> = listings.iter().map(Listing::possible_classes).collect();
    let is_lone = names.len() == 1 && !inner[0].is_empty();
    let are_alike = inner[0].len() > 1 && inner.iter().all(|classes| *classes == inner[0]);
    let problem = if is_split(names, &inner) {
        format!("it holds {}, which are parts of a data set and not classes; open one of them", some_of(names))
    } else if is_lone {
        let name = plain(&names[0]);
        format!("`{name}` holds folders and no pictures; if those are the classes, open `{name}` itself")
    } else if are_alike {
        format!(
            "{} each hold the folders {} and no pictures, so either level could be the classes; open one of the \
             outer folders, or if those are the classes, name them in `ImageFolder::open_classes`",
            some_of(names),
            some_of(&inner[0])
        )
    } else {
        return Ok(());
    };
    Err(Error::Content(problem))
}

/// Whether one folder is for training and another for testing. `inner` has the possible classes within each.
fn is_split(names: &[String], inner: &[Vec<String>]) -> bool {
    const TRAINING: [&str; 2] = ["train", "training"];
    const TESTING: [&str; 8] = ["test", "test1", "testing", "val", "valid", "validation", "dev", "eval"];
    let names: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
    let is_named = |words: &[&str]| names.iter().any(|name| words.contains(&name.as_str()));
    // `seg_train` is a part and `bullet_train` is a class, so a word within a name counts only above more folders.
    let has_word =
        |name: &str, words: &[&str]| name.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
    let trains_on_folders = names.iter().zip(inner).any(|(name, inner)| has_word(name, &TRAINING) && !inner.is_empty());
    is_named(&TRAINING) && is_named(&TESTING) || trains_on_folders && names.iter().any(|name| has_word(name, &TESTING))
}

/// The first few names, for a message.
pub(super) fn some_of(names: &[String]) -> String {
    let first: Vec<_> = names.iter().take(10).map(|name| format!("`{}`", plain(name))).collect();
    first.join(", ") + if names.len() > first.len() { ", ..." } else { "" }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
