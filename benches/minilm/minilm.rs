//! `sentence-transformers/all-MiniLM-L6-v2` by hand. `run.py` builds it with the lengths `SHORT` and `LONG`.
//!
//! For each sentence it prints the largest difference from PyTorch in the tokens' vectors and in the embedding.

use shapewise::{Error, prelude::*};

const WIDTH: usize = 384;
type Tiny = Epsilon<1, 1_000_000_000_000>;
type Encoder = TransformerEncoderLayer<WIDTH, 12, 1536, Gelu, Tiny>;

network! {
    struct Bert(text, types) {
        word_embeddings: Embedding<30522, WIDTH>(text),
        token_type_embeddings: Embedding<2, WIDTH>(types),
        Add(word_embeddings, token_type_embeddings),
        position_embeddings: Positions<512, WIDTH>,
        norm: LayerNorm<WIDTH, Tiny>,
        layer: (Encoder, Encoder, Encoder, Encoder, Encoder, Encoder),
    }
}

/// Declares the network for sentences of one length, and compares it with PyTorch on the sentence of that name.
macro_rules! compare {
    ($weights:expr, $name:literal, $steps:ident) => {{
        network! {
            struct MiniLm: (text: Tokens<$steps>, types: Tokens<$steps>)
                -> (bert: Shape2<$steps, WIDTH>, mean: Shape1<WIDTH>)
            {
                bert: Bert(text, types), ChannelsFirst, mean: GlobalAvgPool,
            }
        }
        let sample = Weights::open(concat!("data/", $name, ".safetensors"))?;
        let values = |name| sample.values::<f32>(name).expect("run.py saved it");
        let [text, types] = ["text", "types"].map(values).map(|tokens| std::array::from_fn(|step| tokens[step] as u32));
        let (vectors, mean) = Model::<MiniLm>::from_weights($weights)?.predict(&(text, types));
        let embedding = mean * (1.0 / mean.dot(&mean).sqrt());
        println!("{:e}", largest_difference(vectors.as_slice(), &values("vectors")));
        println!("{:e}", largest_difference(embedding.as_slice(), &values("embedding")));
    }};
}

/// It is NaN if any difference is.
fn largest_difference(ours: &[f32], theirs: &[f32]) -> f32 {
    assert_eq!(ours.len(), theirs.len());
    ours.iter().zip(theirs).map(|(ours, theirs)| (ours - theirs).abs()).max_by(f32::total_cmp).unwrap()
}

/// Gives the tensors of Hugging Face's BERT the names of `nn.TransformerEncoderLayer`.
fn translate(weights: &mut Weights) -> Result<(), Error> {
    for layer in 0..6 {
        for (tensor, shape) in [("weight", &[3 * WIDTH, WIDTH][..]), ("bias", &[3 * WIDTH])] {
            let part = |part| weights.values::<f32>(&format!("encoder.layer.{layer}.attention.self.{part}.{tensor}"));
            let stacked = ["query", "key", "value"].map(|name| part(name).expect("BERT has it")).concat();
            weights.insert(format!("encoder.layer.{layer}.self_attn.in_proj_{tensor}"), shape, &stacked)?;
        }
    }
    weights.retain(|name| !["attention.self.", "pooler.", "position_ids"].iter().any(|unused| name.contains(unused)));
    const NAMES: [(&str, &str); 7] = [
        ("attention.output.dense", "self_attn.out_proj"),
        ("attention.output.LayerNorm", "norm1"),
        ("intermediate.dense", "linear1"),
        ("output.dense", "linear2"),
        ("output.LayerNorm", "norm2"),
        ("LayerNorm", "norm"),
        ("encoder.", "bert."),
    ];
    weights.rename_with(|name| {
        let name = name.strip_prefix("embeddings.").map_or(name.to_owned(), |rest| format!("bert.{rest}"));
        NAMES.iter().fold(name, |name, (theirs, ours)| name.replace(theirs, ours))
    })
}

fn main() -> Result<(), Error> {
    let mut weights = Weights::open("data/model.safetensors")?;
    translate(&mut weights)?;
    compare!(&weights, "short", SHORT);
    compare!(&weights, "long", LONG);
    Ok(())
}
