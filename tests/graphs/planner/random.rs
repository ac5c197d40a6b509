//! Random graphs of real layers on a few shapes, with blocks inside blocks.

use shapewise::__plan::walk::{called_backward, called_forward, sparse_backward};
use shapewise::Dims;
use shapewise::layer::{Backward, Child, Description, Forward, Layer};
use shapewise::prelude::*;
use shapewise::rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};
use std::{ops::Range, sync::LazyLock};

type Huge = Shape3<4, 8, 8>;
type Large = Shape3<4, 4, 4>;
type Small = Shape3<4, 2, 2>;
type Dot = Shape3<4, 1, 1>;
type Vector = Shape1<4>;

/// A layer for one input, with its passes as values.
#[derive(Clone, Copy)]
pub struct Leaf {
    description: &'static Description,
    pub forward: fn(Forward<f64>),
    pub backward: fn(Backward<f64>),
    pub sparse: Option<fn(Backward<f64>)>,
}

fn leaf<L: Layer<In>, In: Shape>() -> Leaf {
    Leaf {
        description: L::DESCRIPTION,
        forward: called_forward::<L, In, f64>,
        backward: called_backward::<L, In, f64>,
        sparse: None,
    }
}

macro_rules! leaves {
    ($input:ty: $($layer:ty),+) => { vec![$(leaf::<$layer, $input>()),+] };
    (sparse $input:ty: $($layer:ty),+) => {
        vec![$(Leaf { sparse: Some(sparse_backward::<$layer, $input, f64>), ..leaf::<$layer, $input>() }),+]
    };
}

fn keeping_shape<S: Shape>() -> Vec<Leaf> {
    let unary = leaves!(S: Identity, Relu, Relu, Sigmoid, Tanh, Swish, LeakyRelu, Softmax, LogSoftmax, Dropout<20>, BatchNorm<4>, BatchNorm<4>, Standardize<4>);
    [
        unary,
        leaves!((S, S): Add, Add, Sub, Mul),
        leaves!((S, S, S): Add),
        leaves!((S, Vector): Add, Mul),
        leaves!((Vector, S): Sub),
    ]
    .concat()
}

static LEAVES: LazyLock<Vec<Leaf>> = LazyLock::new(|| {
    let pooling =
        [leaves!(sparse Large: Conv<4, 4, 3, 3, Same>, MaxPool<2>), leaves!(sparse Small: MaxPool<2>)].concat();
    [
        keeping_shape::<Large>(),
        keeping_shape::<Small>(),
        keeping_shape::<Dot>(),
        keeping_shape::<Vector>(),
        pooling.repeat(4),
        leaves!(sparse Huge: Conv<4, 4, 2, 2, Same>, Conv<4, 4, 1, 1, NoBias>, MaxPool<2>).repeat(3),
        leaves!(Huge: Relu, Relu6, Sigmoid, Sigmoid, Swish, BatchNorm<4>, BatchNorm<4, NoAffine>, Dropout<20>),
        leaves!((Huge, Huge): Add, Add),
        leaves!(Large: AvgPool<2>, GlobalAvgPool, ChannelsFirst, ChannelsLast, Slice<0, 4>, LayerNorm<4>, Reshape<Large>),
        leaves!(Small: GlobalAvgPool, Flatten, Flatten, Flatten, Flatten, Reshape<Shape3<2, 2, 4>>),
        leaves!(Shape3<2, 2, 4>: Reshape<Small>),
        leaves!(Shape1<16>: Slice<5, 9>, Reshape<Small>, Softmax, Dense<16, 4>, Dense<16, 4>, Dense<16, 4>),
        leaves!(Dot: Flatten),
        leaves!(Vector: Dense<4, 4>, Dense<4, 4>, LayerNorm<4>, Gru<4, 4>, Reshape<Dot>),
        leaves!((Vector, Vector, Vector, Vector): Concat),
    ]
    .concat()
});

pub struct RandomGraph {
    pub description: &'static Description,
    /// In the order of the flattened graph.
    pub leaves: Vec<Leaf>,
    pub frozen: Vec<Range<usize>>,
    generator: Xoshiro256PlusPlus,
}

impl RandomGraph {
    pub fn new(seed: u64) -> Self {
        let (description, generator) = (LEAVES[0].description, Xoshiro256PlusPlus::seed_from_u64(seed));
        let mut graph = Self { description, leaves: Vec::new(), frozen: Vec::new(), generator };
        let shapes = [Huge::DIMS, Huge::DIMS, Large::DIMS, Large::DIMS, Small::DIMS, Vector::DIMS];
        let inputs: Vec<Dims> =
            (0..graph.generator.random_range(1..=2)).map(|_| *shapes.choose(&mut graph.generator).unwrap()).collect();
        graph.description = graph.block(inputs, 0);
        for _ in 0..graph.generator.random_range(0..3) {
            let [a, b] = [(); 2].map(|()| graph.generator.random_range(0..graph.leaves.len()));
            graph.frozen.push(if graph.generator.random() { 0..a } else { a.min(b)..a.max(b) + 1 });
        }
        graph
    }

    /// At depth 0 every value that nothing takes is an output, and so may others be. A deeper block has one input, and
    /// each of its layers takes the output before it, so that all are used.
    fn block(&mut self, inputs: Vec<Dims>, depth: usize) -> &'static Description {
        let (mut values, mut children) = (inputs.clone(), Vec::<Child>::new());
        let mut unused: Vec<usize> = (0..inputs.len()).collect();
        let count = self.generator.random_range(1..if depth == 0 { 16 } else { 5 });
        while children.len() < count || unused[0] < inputs.len() {
            let may_branch = depth == 0 && unused.len() < 5 && self.generator.random_bool(0.2);
            let first = match children.len() < count {
                true if may_branch => self.generator.random_range(0..values.len()),
                true => values.len() - 1,
                false => unused[0],
            };
            let (layer, taken) = match depth < 2 && self.generator.random_bool(0.1) {
                true => (self.block(vec![values[first]], depth + 1), vec![first]),
                false => self.leaf(&values, first),
            };
            unused.retain(|value| !taken.contains(value));
            unused.push(values.len());
            values.push(layer.output);
            let child = Child::new(layer).taking(taken.leak(), "");
            children.push(children.last().map_or(child, |before| child.after(before)));
        }
        let extra = self.generator.random_range(inputs.len()..values.len());
        if depth == 0 && !unused.contains(&extra) && self.generator.random_bool(0.3) {
            unused.insert(0, extra);
        }
        for (output, &value) in unused.iter().enumerate().filter(|_| unused.len() > 1) {
            children[value - inputs.len()] = children[value - inputs.len()].as_output(output);
        }
        let outputs: Vec<Dims> = unused.iter().map(|&value| values[value]).collect();
        Box::leak(Box::new(Description::block(inputs.leak(), outputs.leak(), children.leak())))
    }

    /// A layer that takes the value `wanted` and perhaps others, with the values that it takes.
    fn leaf(&mut self, values: &[Dims], wanted: usize) -> (&'static Description, Vec<usize>) {
        let fits = |leaf: &&Leaf| {
            leaf.description.inputs.contains(&values[wanted])
                && leaf.description.inputs.iter().all(|dims| values.contains(dims))
        };
        let leaf = **LEAVES.iter().filter(fits).collect::<Vec<_>>().choose(&mut self.generator).unwrap();
        let matching =
            |dims: &[Dims], shape: Dims| (0..dims.len()).filter(|&index| dims[index] == shape).collect::<Vec<_>>();
        let mut taken: Vec<usize> = leaf
            .description
            .inputs
            .iter()
            .map(|&dims| *matching(values, dims).choose(&mut self.generator).unwrap())
            .collect();
        taken[*matching(leaf.description.inputs, values[wanted]).choose(&mut self.generator).unwrap()] = wanted;
        self.leaves.push(leaf);
        (leaf.description, taken)
    }
}
