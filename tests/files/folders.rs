//! Folders of pictures, as they are downloaded.

use crate::{fixture, pictures::encode, refused, scratch};
use image::{ImageFormat, Rgb, RgbImage};
use shapewise::prelude::*;
use std::fs;
use tempfile::TempDir;

network! { pub struct Net: Shape3<1, 4, 4> -> Shape1<2> { Flatten, Dense<16, 2> } }
type Folder = ImageFolder<Shape3<1, 4, 4>>;

/// A picture of one grey.
pub fn shade(level: u8) -> Vec<u8> {
    encode(&RgbImage::from_pixel(6, 5, Rgb([level; 3])), ImageFormat::Bmp)
}

pub fn tree(files: &[(&str, Vec<u8>)]) -> TempDir {
    let root = scratch();
    for (name, content) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    root
}

fn open(names: &[&str]) -> Result<Folder, shapewise::Error> {
    Folder::open(tree(&names.iter().map(|&name| (name, shade(9))).collect::<Vec<_>>()))
}

/// A small likeness of Microsoft's PetImages, after a visit from macOS and Jupyter.
fn pet_images() -> TempDir {
    let jpeg = fs::read(fixture("pictures/grey.jpg")).unwrap();
    tree(&[
        ("Cat/0.jpg", shade(10)),
        ("Cat/666.jpg", Vec::new()),
        ("Cat/7 Félix.JPG", shade(20)),
        ("Cat/Thumbs.db", b"\xd0\xcf\x11\xe0".into()),
        ("Cat/._0.jpg", b"\0\x05\x16\x07".into()),
        ("Dog/11702.jpg", jpeg[..jpeg.len() - 9].into()),
        ("Dog/2.jpg", shade(230)),
        ("Dog/3.jpg", shade(240)),
        ("Dog/Thumbs.db", b"\xd0\xcf\x11\xe0".into()),
        ("Dog/more/4.jpg", shade(250)),
        (".ipynb_checkpoints/0.jpg", shade(0)),
        ("__MACOSX/Cat/._0.jpg", Vec::new()),
        ("readme[1].txt", b"Thank you".into()),
    ])
}

#[test]
fn unreadable_files_are_listed_and_the_rest_keep_their_labels() {
    let photos = Folder::open(pet_images()).unwrap();
    assert_eq!(photos.classes(), ["Cat", "Dog"]);
    assert_eq!(photos.labels(), [0, 0, 1, 1, 1]);
    for (index, (name, level)) in
        [("0.jpg", 10), ("7 Félix.JPG", 20), ("2.jpg", 230), ("3.jpg", 240), ("4.jpg", 250)].iter().enumerate()
    {
        let mut input = Tensor3::<1, 4, 4>::zeros();
        photos.input(index, &mut input);
        assert!(photos.paths()[index].ends_with(name));
        assert_eq!((255.0 * input[0][3][3]).round() as i32, *level);
    }
    let skipped: Vec<String> = photos.skipped().iter().map(ToString::to_string).collect();
    let expected = ["666.jpg: it is empty", "11702.jpg: the picture cannot be decoded"];
    assert!(skipped.len() == 2 && skipped.iter().zip(expected).all(|(line, part)| line.contains(part)), "{skipped:?}");
}

#[test]
fn pet_images_train_as_they_are() {
    let root = pet_images();
    let (photos, mut model) = (ImageFolder::open(&root).unwrap(), Net::init(1));
    Trainer::new(CrossEntropy, Adam::new(0.1)).epochs(50).fit(&mut model, &photos).unwrap();
    assert_eq!(model.predict(&open_image(root.path().join("Cat/0.jpg")).unwrap()).argmax(), 0);
    assert_eq!(model.predict(&open_image(root.path().join("Dog/more/4.jpg")).unwrap()).argmax(), 1);
}

#[cfg(unix)]
#[test]
fn the_user_is_told_what_was_skipped() {
    let output = crate::run_alone("folders::open_the_given_folder", ":", pet_images().path());
    let told = String::from_utf8_lossy(&output.stderr);
    assert!(told.contains("skipped") && told.contains("666.jpg") && !told.contains("Thumbs"), "{told}");
}

#[test]
#[ignore = "the test above runs it and reads its output"]
fn open_the_given_folder() {
    assert!(!Folder::open(crate::given("SHAPEWISE_OUT")).unwrap().is_empty());
}

#[test]
fn an_empty_class_is_an_error() {
    refused(open(&["cat/1.jpg", "dog/Thumbs.db"]), &["the class `dog` is empty"]);
    let unreadable = tree(&[("cat/1.jpg", shade(1)), ("dog/1.jpg", Vec::new())]);
    refused(Folder::open(unreadable), &["the class `dog` has no readable picture"]);
}

#[test]
fn a_folder_at_the_wrong_level_is_an_error() {
    refused(open(&["train/cat/1.jpg", "train/dog/1.jpg", "test/cat/1.jpg"]), &["`test`, `train`", "not classes"]);
    refused(open(&["Train/cat.1.jpg", "Valid/1.jpg"]), &["not classes"]);
    refused(open(&["PetImages/Cat/1.jpg", "PetImages/Dog/1.jpg"]), &["open `PetImages` itself"]);
    refused(open(&["seg_train/seg_train/sea/1.jpg", "seg_test/seg_test/sea/1.jpg"]), &["`seg_test`", "not classes"]);
    refused(open(&["train2017/cat/1.jpg", "val2017/1.jpg"]), &["not classes"]);
    refused(open(&["train/cat/1", "train/dog/1", "test/cat/1", "test/dog/1"]), &["not classes; open one of them"]);
    let with_notes =
        tree(&[("pets/cat/1.jpg", shade(1)), ("pets/dog/1.jpg", shade(1)), ("pets/list.csv", b"a,b".into())]);
    refused(Folder::open(with_notes), &["open `pets` itself"]);
    refused(open(&["1.jpg", "2.jpg"]), &["it has no folders"]);
    refused(Folder::open(fixture("absent")), &["absent"]);
    assert_eq!(open(&["train/1.jpg", "bus/1.jpg"]).unwrap().classes(), ["bus", "train"]);
}

#[test]
fn a_class_has_the_pictures_at_any_depth() {
    let names = ["cat/1", "cat/z", "cat/a/1", "cat/a/b/c/1", "cat/b/1", "dog/puppies/1", "dog/puppies/2"];
    let ignored = ["cat/a/.cache/1", "dog/puppies/Thumbs.db"];
    let photos = open(&[&names[..], &ignored].concat()).unwrap();
    assert_eq!((photos.labels(), photos.skipped().len()), (&[0, 0, 0, 0, 0, 1, 1][..], 0));
    assert!(photos.paths().iter().zip(names).all(|(path, name)| path.ends_with(name)), "{:?}", photos.paths());

    // As Tiny ImageNet has them; by breed; classes that sound like parts; and a picture beside the folders.
    assert_eq!(open(&["n01/images/1", "n02/images/1"]).unwrap().labels(), [0, 1]);
    assert_eq!(open(&["cat/manx/1", "cat/other/1", "dog/pug/1", "dog/other/1"]).unwrap().labels(), [0, 0, 1, 1]);
    assert_eq!(open(&["bullet_train/1", "test_tube/1"]).unwrap().labels(), [0, 1]);
    let by_year = open(&["cat/1", "cat/2023/1", "cat/2024/1", "dog/2023/1", "dog/2024/1"]).unwrap();
    // Once the classes are known, their names settle it.
    assert_eq!(by_year.open_matching(tree(&[("dog/2025/1", shade(1))])).unwrap().labels(), [1]);
}

#[test]
fn where_either_level_could_be_the_classes_their_names_settle_it() {
    let root = tree(&["cat/2023/1", "cat/2024/1", "dog/2023/1", "dog/2024/1"].map(|name| (name, shade(1))));
    refused(Folder::open(&root), &["`cat`, `dog`", "`2023`, `2024`", "either level", "`ImageFolder::open_classes`"]);
    assert_eq!(Folder::open(root.path().join("cat")).unwrap().classes(), ["2023", "2024"]);

    let photos = Folder::open_classes(&root, &["dog", "cat"], Preprocessing::new()).unwrap();
    assert_eq!(photos.classes(), ["dog", "cat"]);
    assert_eq!(photos.labels(), [1, 1, 0, 0]);
    refused(Folder::open_classes(&root, &["cat", "dgo"], Preprocessing::new()), &["`dog` is not one of", "`dgo`"]);
}

#[cfg(unix)]
#[test]
fn links_are_followed_but_not_in_circles() {
    let root = tree(&["pets/cat/1", "pets/cat/a/2", "pets/dog/3", "other/4"].map(|name| (name, shade(1))));
    for (name, target) in [
        ("pets/cat/a/back", ".."),
        ("pets/cat/a/here", "."),
        ("pets/cat/above", "../.."),
        ("pets/cat/itself", "itself"),
        ("pets/cat/root", ".."),
        ("pets/dog/more", "../../other"),
        ("other/back", "../pets/dog"),
    ] {
        std::os::unix::fs::symlink(target, root.path().join(name)).unwrap();
    }
    let photos = Folder::open(root.path().join("pets")).unwrap();
    assert_eq!((photos.labels(), photos.skipped().len()), (&[0, 0, 1, 1][..], 6), "{:?}", photos.skipped());
    assert!(photos.paths()[3].ends_with("dog/more/4"));
    assert!(photos.skipped()[0].to_string().contains("back: through a link"), "{:?}", photos.skipped());
}

#[test]
fn the_classes_must_be_as_many_as_the_outputs() {
    let (mut trainer, mut model) = (Trainer::new(CrossEntropy, Adam::new(0.1)), Net::init(1));
    let three = open(&["a/1.jpg", "b/1.jpg", "c/1.jpg"]).unwrap();
    refused(trainer.fit(&mut model, &three), &["3 classes (`a`, `b`, `c`)", "2 outputs"]);
    refused(trainer.fit(&mut model, &open(&["a/1.jpg"]).unwrap()), &["1 class (`a`)", "2 outputs"]);
    assert_eq!(model, Net::init(1));
}

#[test]
fn a_test_folder_is_matched_by_name() {
    let preprocessing = Preprocessing::new().crop();
    let train =
        Folder::open_with(tree(&[("a/1", shade(1)), ("b/1", shade(1)), ("c/1", shade(1))]), preprocessing).unwrap();
    let test = train.open_matching(tree(&[("a/1", shade(1)), ("c/1", shade(1))])).unwrap();
    assert_eq!((test.labels(), test.classes(), test.preprocessing()), (&[0, 2][..], train.classes(), preprocessing));
    refused(train.open_matching(tree(&[("d/1", shade(1))])), &["`d` is not one of the training classes"]);
}
