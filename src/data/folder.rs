//! A folder with a folder of pictures for each class.

use super::listing::{Listing, check_level, some_of};
use super::{Dataset, PictureShape, Preprocessing, decode::Picture};
use crate::error::{at_path, plain};
use crate::{Dims, Error, Real, Tensor, progress::Progress, threads};
use alloc::{format, string::String, vec, vec::Vec};
use core::marker::PhantomData;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Pictures sorted into a folder for each class, such as `pets/cat` and `pets/dog`.
///
/// A class has the pictures at any depth below its folder. Classes are numbered in the order of their names. The shape
/// `S` comes from the network. Every picture is decoded once, on all cores, and kept as a byte for each number of `S`.
///
/// Hidden and system files are ignored, and so are files beside the class folders. Whatever else cannot be read as a
/// picture is left out, reported on standard error and listed in [`skipped`](Self::skipped).
///
/// ```no_run
/// use shapewise::prelude::*;
///
/// network! { struct Net: Shape3<3, 32, 32> -> Shape1<2> { Conv<3, 8, 3, 3>, Relu, GlobalAvgPool, Dense<8, 2> } }
/// let train = ImageFolder::open("pets/train")?;
/// let test = train.open_matching("pets/test")?;
/// Trainer::new(CrossEntropy, Adam::new(1e-2)).epochs(10).validate(&test).fit(&mut Net::init(1), &train)?;
/// # Ok::<(), shapewise::Error>(())
/// ```
pub struct ImageFolder<S> {
    content: Content,
    shape: PhantomData<S>,
}

/// All that does not depend on the shape's type, so that it is compiled once, here.
struct Content {
    root: PathBuf,
    classes: Vec<String>,
    preprocessing: Preprocessing,
    pixels: Vec<u8>,
    labels: Vec<usize>,
    paths: Vec<PathBuf>,
    skipped: Vec<Error>,
}

impl<S: PictureShape> ImageFolder<S> {
    /// Reads a folder with the default [`Preprocessing`].
    ///
    /// # Errors
    /// If it has no class folders, a class has no readable picture, or the path is a level too high: it holds
    /// parts such as `train` and `test`, or a single folder of folders, in place of classes. Folders that all hold the
    /// same folders and no pictures count as parts, unless [`open_classes`](Self::open_classes) names them.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(path, Preprocessing::new())
    }

    /// [`open`](Self::open) with other preprocessing.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_with(path: impl AsRef<Path>, preprocessing: Preprocessing) -> Result<Self, Error> {
        Self::load(path.as_ref(), None, preprocessing)
    }

    /// [`open_with`](Self::open_with), given the names of the classes, which are numbered in that order. The folder may
    /// lack some of them.
    ///
    /// This reads `cat/2023`, `cat/2024`, `dog/2023` and `dog/2024`, where either level could be the classes.
    ///
    /// # Errors
    /// If it has no class folders, a class has no readable picture, or a folder is not one of the classes.
    pub fn open_classes(
        path: impl AsRef<Path>,
        classes: &[impl AsRef<str>],
        preprocessing: Preprocessing,
    ) -> Result<Self, Error> {
        let classes: Vec<String> = classes.iter().map(|name| name.as_ref().into()).collect();
        Self::load(path.as_ref(), Some(&classes), preprocessing)
    }

    /// Reads a test folder with this one's class numbers and preprocessing. It may lack some of the classes.
    ///
    /// # Errors
    /// As for [`open`](Self::open), or if it has a class that this one lacks.
    pub fn open_matching(&self, path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_classes(path, self.classes(), self.preprocessing())
    }

    fn load(path: &Path, classes: Option<&[String]>, preprocessing: Preprocessing) -> Result<Self, Error> {
        let mut content = at_path(path, |path| Content::list(path, classes, preprocessing))?;
        at_path(path, |_| content.decode(S::DIMS))?;
        Ok(Self { content, shape: PhantomData })
    }

    /// How many pictures were read.
    pub fn len(&self) -> usize {
        self.content.labels.len()
    }

    /// Whether there are none, which [`open`](Self::open) does not allow.
    pub fn is_empty(&self) -> bool {
        self.content.labels.is_empty()
    }

    /// The name of each class.
    pub fn classes(&self) -> &[String] {
        &self.content.classes
    }

    /// The class of each picture.
    pub fn labels(&self) -> &[usize] {
        &self.content.labels
    }

    /// The file of each picture.
    pub fn paths(&self) -> &[PathBuf] {
        &self.content.paths
    }

    /// An [`Error::File`] for each file or folder that was left out.
    pub fn skipped(&self) -> &[Error] {
        &self.content.skipped
    }

    /// How the pictures become inputs.
    pub fn preprocessing(&self) -> Preprocessing {
        self.content.preprocessing
    }

    /// Overwrites `into` with a picture. It is [`Dataset::input`], and lets the tensor decide the set's shape.
    pub fn input<T: Real>(&self, index: usize, into: &mut Tensor<S, T>) {
        self.content.preprocessing.finish(&self.content.pixels[index * S::LEN..][..S::LEN], into);
    }
}

impl<S: PictureShape, T: Real> Dataset<S, T> for ImageFolder<S> {
    type Target = usize;

    fn len(&self) -> usize {
        self.content.labels.len()
    }

    fn input(&self, index: usize, into: &mut Tensor<S, T>) {
        self.input(index, into);
    }

    fn target(&self, index: usize) -> &usize {
        &self.content.labels[index]
    }

    fn check(&self, outputs: usize) -> Result<(), Error> {
        at_path(&self.content.root, |_| check_classes(self.classes(), outputs))
    }
}

impl<S: PictureShape> core::fmt::Debug for ImageFolder<S> {
    fn fmt(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        write!(f, "ImageFolder of {} pictures of {} in the classes {:?}", self.len(), S::DIMS, self.classes())
    }
}

/// A network has an output for each class, or a single one for the second of two.
pub(crate) fn check_classes(classes: &[String], outputs: usize) -> Result<(), Error> {
    if classes.len() == outputs.max(2) {
        return Ok(());
    }
    let (count, names) = (classes.len(), some_of(classes));
    let (has, noun) = (if outputs == 1 { "output" } else { "outputs" }, if count == 1 { "class" } else { "classes" });
    Err(Error::Content(format!("it has {count} {noun} ({names}), and the network has {outputs} {has}")))
}

impl Content {
    /// Finds the files and their classes, and refuses a wrong folder before anything is decoded.
    fn list(root: &Path, known: Option<&[String]>, preprocessing: Preprocessing) -> Result<Self, Error> {
        let top = Listing::of(root)?;
        let names = top.folder_names();
        if names.is_empty() {
            return Err(Error::Invalid("it has no folders; put the pictures of each class in a folder of its own"));
        }
        let listings = top.folders.iter().map(|folder| at_path(folder, Listing::of)).collect::<Result<Vec<_>, _>>()?;
        if !known.is_some_and(|known| names.iter().any(|name| known.contains(name))) {
            check_level(&names, &listings)?;
        }
        let classes = known.unwrap_or(&names).to_vec();
        let (mut paths, mut labels, mut skipped) = (Vec::new(), Vec::new(), Vec::new());
        for ((folder, name), listing) in top.folders.iter().zip(&names).zip(listings) {
            let (files, shown) = (listing.all_files(root, folder, &mut skipped)?, plain(name));
            if files.is_empty() {
                return Err(Error::Content(format!("the class `{shown}` is empty")));
            }
            let label = classes.iter().position(|class| class == name).ok_or_else(|| {
                Error::Content(format!("`{shown}` is not one of the training classes, {}", some_of(&classes)))
            })?;
            paths.extend(files);
            labels.resize(paths.len(), label);
        }
        Ok(Self { root: root.into(), classes, preprocessing, pixels: Vec::new(), labels, paths, skipped })
    }

    /// Decodes every listed file, and moves those that fail to `skipped`.
    fn decode(&mut self, dims: Dims) -> Result<(), Error> {
        let (count, len) = (self.paths.len(), dims.len());
        self.pixels = bytemuck::allocation::try_zeroed_vec(count.saturating_mul(len))
            .map_err(|()| Error::Content(format!("{count} pictures of {dims} do not fit in memory")))?;
        let mut results: Vec<Result<(), Error>> = (0..count).map(|_| Ok(())).collect();
        {
            let progress = Progress::new(count, true);
            progress.describe(format_args!("reading {count} pictures"));
            let jobs = self.paths.iter().zip(self.pixels.chunks_exact_mut(len)).zip(&mut results);
            threads::share(&mut vec![(); threads::workers_for(count)], jobs, |(), ((path, pixels), result)| {
                *result = at_path(path, open_entry).map(|picture| self.preprocessing.fit(picture, dims, pixels));
                progress.advance();
            });
        }

        let mut listed = self.labels.clone();
        listed.dedup();
        let mut kept = 0;
        for (index, result) in results.into_iter().enumerate() {
            if let Err(error) = result {
                self.skipped.push(error);
                continue;
            }
            if kept != index {
                self.pixels.copy_within(index * len..(index + 1) * len, kept * len);
                self.labels[kept] = self.labels[index];
                self.paths.swap(kept, index);
            }
            kept += 1;
        }
        self.pixels.truncate(kept * len);
        self.labels.truncate(kept);
        self.paths.truncate(kept);
        self.report_skipped();
        match listed.into_iter().find(|label| !self.labels.contains(label)) {
            Some(label) => {
                Err(Error::Content(format!("the class `{}` has no readable picture", plain(&self.classes[label]))))
            }
            None => Ok(()),
        }
    }

    fn report_skipped(&self) {
        const SHOWN: usize = 20;
        let mut report: String = self.skipped.iter().take(SHOWN).map(|error| format!("skipped {error}\n")).collect();
        if self.skipped.len() > SHOWN {
            report += &format!("skipped {} more files\n", self.skipped.len() - SHOWN);
        }
        // A closed standard error is no reason to lose the pictures.
        let _ = std::io::stderr().write_all(report.as_bytes());
    }
}

/// Only plain files are opened: a pipe would wait for ever.
fn open_entry(path: &Path) -> Result<Picture, Error> {
    if path.metadata()?.is_file() { Picture::open(path) } else { Err(Error::Invalid("it is not a plain file")) }
}
