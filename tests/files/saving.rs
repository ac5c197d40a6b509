//! Saving loses nothing.

use crate::{loading::Net, refused, scratch};
use shapewise::prelude::*;
use std::fs;

#[test]
fn a_model_always_gives_the_same_bytes() {
    let bytes = Net::init(1).to_bytes().unwrap();
    assert!((0..20).all(|_| Net::init(1).to_bytes().unwrap() == bytes));
}

#[test]
fn notes_survive_with_any_characters() {
    let mut weights = Net::init(1).to_weights();
    weights.metadata.insert("a \"note\"\n".into(), "<b>& \\ é 猫 \0".into());
    assert_eq!(Weights::from_bytes(&weights.to_bytes().unwrap()).unwrap().metadata, weights.metadata);
}

#[test]
fn what_would_not_load_does_not_replace_a_file() {
    let (folder, mut broken) = (scratch(), Net::init(2));
    let path = folder.path().join("net.safetensors");
    Net::init(1).save(&path).unwrap();
    broken.layer_mut(Net::head).bias_mut()[1] = f32::NAN;
    refused(broken.save(&path), &["net.safetensors", "`head.bias` is not finite"]);
    let mut wordy = Net::init(2).to_weights();
    wordy.metadata.insert("note".into(), "a".repeat(2 << 20));
    refused(wordy.save(&path), &["the limit is 2 MiB"]);
    assert_eq!(Model::load(&path).unwrap(), Net::init(1));
}

#[test]
fn a_place_that_cannot_be_written_is_named() {
    let (folder, model) = (scratch(), Net::init(1));
    refused(model.save(folder.path().join("absent/net.safetensors")), &["absent"]);
    refused(model.save(folder.path()), &["is not a file"]);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let path = folder.path().join("kept.safetensors");
    model.save(&path).unwrap();
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    refused(Net::init(2).save(&path), &["kept.safetensors", "read-only"]);
}

#[cfg(unix)]
mod unix {
    use super::*;
    use crate::{given, run_alone};
    use std::os::unix::{fs::PermissionsExt, process::ExitStatusExt};
    use std::path::Path;

    #[test]
    fn a_link_and_permissions_are_kept() {
        let folder = scratch();
        let [path, link] = ["net", "latest"].map(|name| folder.path().join(name));
        Net::init(1).save(&path).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&path, &link).unwrap();
        Net::init(2).save(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(Model::load(&path).unwrap(), Net::init(2));
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_dangling_link_gets_its_target() {
        let folder = scratch();
        let at = |name: &str| folder.path().join(name);
        let link = |name: &str, target: &Path| std::os::unix::fs::symlink(target, at(name)).unwrap();
        fs::create_dir_all(at("runs/7")).unwrap();
        link("absolute", &at("a"));
        link("relative", "runs/b".as_ref());
        // Each step of a chain starts from its own link's real folder.
        link("run", "runs/7".as_ref());
        link("runs/7/best", "../c".as_ref());
        link("chain", "run/best".as_ref());
        for (name, target) in [("absolute", "a"), ("relative", "runs/b"), ("chain", "runs/c")] {
            Net::init(1).save(at(name)).unwrap();
            assert!(at(name).is_symlink() && !at(target).is_symlink());
            assert_eq!(Model::load(at(target)).unwrap(), Net::init(1));
        }

        link("circle", "circle".as_ref());
        link("astray", "unmounted/d".as_ref());
        refused(Net::init(1).save(at("circle")), &["circle", "symbolic links"]);
        refused(Net::init(1).save(at("astray")), &["astray", "unmounted"]);
        assert!(at("circle").is_symlink() && at("astray").is_symlink());
    }

    /// A limit on the size of files makes a write fail halfway, or kills the process there.
    #[test]
    fn a_full_disk_or_a_crash_leaves_the_earlier_file() {
        let folder = scratch();
        let path = folder.path().join("net.safetensors");
        Net::init(1).save(&path).unwrap();

        let full = run_alone("saving::unix::save_past_the_limit", "trap '' XFSZ; ulimit -f 4", &path);
        assert!(full.status.success() && String::from_utf8_lossy(&full.stdout).contains("1 passed"), "{full:?}");
        assert_eq!(Model::load(&path).unwrap(), Net::init(1));
        assert_eq!(folder.path().read_dir().unwrap().count(), 1, "the unfinished file is removed");

        let crashed = run_alone("saving::unix::save_past_the_limit", "ulimit -c 0; ulimit -f 4", &path);
        assert!(crashed.status.signal().is_some(), "{crashed:?}");
        assert_eq!(Model::load(&path).unwrap(), Net::init(1));
    }

    #[test]
    #[ignore = "the test above runs it under a limit"]
    fn save_past_the_limit() {
        refused(Mlp::<100, 100>::new().init(1).save(given("SHAPEWISE_OUT")), &["net.safetensors", "too large"]);
    }
}
