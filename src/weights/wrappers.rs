//! Seeing through the modules that PyTorch wraps around a network, or around a part of one.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::{string::String, vec::Vec};

/// What `DataParallel` and `DistributedDataParallel`, and what `torch.compile`, add to the names inside them.
const WRAPPERS: [&str; 2] = ["module.", "_orig_mod."];

/// Maps the name that each tensor has without wrappers to the name that it was `given`.
///
/// The network may have a layer of its own that is called `module`, so its `wanted` names decide what is a wrapper.
/// Where two tensors come to one name, the one that had it already keeps it, and the other is left out.
pub(super) fn unwrap_names<'a>(given: &[&'a str], wanted: &[String]) -> BTreeMap<String, &'a str> {
    let layers = layers_of(wanted);
    let outer = outer_wrappers_len(given, &layers);
    let mut names = BTreeMap::new();
    for &name in given {
        let unwrapped = without_inner_wrappers(&name[outer..], &layers);
        if unwrapped == name[outer..] {
            names.insert(unwrapped, name);
        } else {
            names.entry(unwrapped).or_insert(name);
        }
    }
    names
}

/// Every layer that the names lie in, with its dot: `trunk.` and `trunk.conv.` for `trunk.conv.weight`.
fn layers_of(names: &[String]) -> BTreeSet<&str> {
    names.iter().flat_map(|name| name.match_indices('.').map(|(dot, _)| &name[..=dot])).collect()
}

/// The length of the wrappers around the whole network. Of those that start every name, it takes as many as leave the
/// names in most of the network's `layers`.
fn outer_wrappers_len(given: &[&str], layers: &BTreeSet<&str>) -> usize {
    let matches = |len: usize| {
        let names: Vec<String> = given.iter().map(|name| without_inner_wrappers(&name[len..], layers)).collect();
        layers_of(&names).intersection(layers).count()
    };
    let next_wrapper = |len: usize| {
        let starts_all =
            |wrapper: &&str| !given.is_empty() && given.iter().all(|name| name[len..].starts_with(wrapper));
        WRAPPERS.into_iter().find(starts_all).map(|wrapper| len + wrapper.len())
    };
    // Wrappers are nested two or three deep. The limit keeps an absurd name cheap.
    let lens = core::iter::successors(Some(0), |&len| next_wrapper(len)).take(8);
    lens.min_by_key(|&len| core::cmp::Reverse(matches(len))).unwrap_or(0)
}

/// Drops each wrapper in a name that is not one of the network's `layers`, as in `features.module.0.weight`.
fn without_inner_wrappers(name: &str, layers: &BTreeSet<&str>) -> String {
    let mut kept = String::new();
    for part in name.split_inclusive('.') {
        let start = kept.len();
        kept.push_str(part);
        if WRAPPERS.contains(&part) && !layers.contains(kept.as_str()) {
            kept.truncate(start);
        }
    }
    kept
}
