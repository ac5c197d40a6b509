//! Checking tokens against the embeddings that read them.

use super::Graph;
use super::run::PlanOf;
use crate::plan::Plan;
use crate::shape::MOST_SHAPES;
#[cfg(feature = "alloc")]
use crate::{Error, Real, Shapes, Tensors, layer::Kind};

/// How many words each input of the network has, if it is tokens.
pub const fn words<N: Graph>() -> [Option<usize>; MOST_SHAPES] {
    let (mut words, mut input) = ([None; _], 0);
    while input < PlanOf::<N>::GRAPH.inputs {
        words[input] = PlanOf::<N>::GRAPH.words(input);
        input += 1;
    }
    words
}

pub const fn takes_tokens<N: Graph>() -> bool {
    !matches!(words::<N>(), [None, None, None, None, None, None, None, None])
}

/// How many of the model's numbers lie in embeddings, beyond the first `few` of each.
#[cfg(feature = "alloc")]
pub const fn tables_len<N: Graph>(few: usize) -> usize {
    let (mut nodes, mut len) = (PlanOf::<N>::GRAPH.nodes, 0);
    while let [node, rest @ ..] = nodes {
        len += if let Kind::Embedding { .. } = node.kind { node.block_len.saturating_sub(few) } else { 0 };
        nodes = rest;
    }
    len
}

/// Refuses an input with a token that is out of range.
#[cfg(feature = "alloc")]
pub fn check<N: Graph, T: Real>(input: &Tensors<N::Inputs, T>) -> Result<(), Error> {
    for (tokens, words) in N::Inputs::tokens::<T>(input).as_ref().iter().zip(const { words::<N>() }) {
        if let Some(words) = words
            && let Some(&token) = tokens.iter().find(|&&token| token as usize >= words)
        {
            return Err(Error::Token { token, words });
        }
    }
    Ok(())
}
