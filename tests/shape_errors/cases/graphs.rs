use shapewise::layer::typed::{Backward, Forward, TypedLayer};
use shapewise::layer::{Name, Parameter};
use shapewise::prelude::*;

type Picture = Shape3<4, 8, 8>;

network! {
    struct Unknown: (x: Shape1<4>) -> Shape1<4> {
        fc: Dense<4, 4>,
        Add(fc, input), // error
    }
}

network! {
    struct Later: (x: Shape1<4>) -> Shape1<4> {
        Add(x, fc), // error
        fc: Dense<4, 4>,
    }
}

network! {
    struct Repeated: Shape1<4> -> Shape1<4> {
        fc: Dense<4, 4>,
        fc: Dense<4, 4>, // error
    }
}

network! {
    struct Unused: (x: Shape1<4>) -> Shape1<4> {
        Dense<4, 8>, // error
        Dense<4, 4>(x),
    }
}

network! {
    struct UnusedInput: (a: Shape1<4>, b: Shape1<4>) -> Shape1<4> { // error
        Dense<4, 4>,
    }
}

network! {
    struct NoSuchOutput: Shape1<4> -> (policy: Shape1<2>, value: Shape1<1>) { // error
        policy: Dense<4, 2>,
        Dense<2, 1>,
    }
}

network! {
    struct WrongOutput: Shape1<4> -> (policy: Shape1<3>, value: Shape1<1>) { // error
        policy: Dense<4, 2>,
        value: Dense<2, 1>,
    }
}

network! {
    struct LoneAdd: Shape1<4> -> Shape1<4> {
        Add, // error
    }
}

network! {
    struct TwoForDense: (a: Shape1<4>, b: Shape1<4>) -> Shape1<4> {
        Dense<8, 4>(a, b), // error
    }
}

network! {
    struct ThreeForMul: (x: Shape1<4>) -> Shape1<4> {
        Mul(x, x, x), // error
    }
}

network! {
    struct Sizes: (x: Picture) -> Picture {
        small: MaxPool<2>,
        Add(small, x), // error
    }
}

network! {
    struct Sides: (x: Picture) -> Picture {
        small: MaxPool<2>,
        Concat(small, x), // error
    }
}

network! {
    struct Ranks: (view: Picture, body: Shape1<5>) -> Shape1<9> {
        Concat(view, body), // error
    }
}

network! {
    struct NoAxis: (x: Shape1<4>) -> Shape1<8> {
        Concat<Axis<1>>(x, x), // error
    }
}

network! {
    struct PastTheEnd: Picture -> Picture {
        Slice<2, 9, Axis<2>>, // error
    }
}

network! {
    struct Basic<const C: usize, const D: usize>(x) {
        conv1: Conv<C, C, 3, 3, Same>, Relu, conv2: Conv<D, C, 3, 3, Same>, Add(conv2, x),
    }
}

network! {
    struct InBlock: Picture -> Picture {
        layer1: Basic<4, 5>, // error
        layer2: Basic<6, 6>,
    }
}

network! {
    struct InTuple: Picture -> Picture {
        stage: (Basic<4, 4>, Residual<Relu, Basic<4, 3>>), // error
    }
}

network! {
    struct Wrong(x) { fc: Dense<4, 4, Relu> }
}

network! {
    struct OptionInBlock: Shape1<4> -> Shape1<4> {
        Wrong, // error
    }
}

network! {
    struct UnknownInBlock(x) {
        Add(x, y), // error
    }
}

network! {
    struct Generic<const N: usize>: Shape1<N> -> Shape1<N> { Relu } // error
}

network! {
    struct Heads: (x: Shape1<4>) -> (a: Shape1<4>, b: Shape1<4>) { a: Relu, b: Tanh(x) }
}

network! {
    struct NestedHeads: Shape1<4> -> Shape1<4> {
        Heads, // error
    }
}

struct Slip;

impl TypedLayer for Slip {
    type Input = Shape1<3>;
    type Output = Shape1<2>;
    type Parameters = (Shape2<2, 3>,);
    const NAME: Name = Name::new("Slip", &[]);
    const PARAMETERS: &[Parameter] = &[Parameter::new("weight", &[3, 2])];

    fn forward<T: Real>(Forward { parameters: (weight,), x, y, .. }: Forward<Self, T>) {
        *y = weight.matmul(x);
    }

    fn backward<T: Real>(Backward { parameters: (weight,), dy, dx, .. }: Backward<Self, T>) {
        *dx = weight.matmul(dy); // error
    }
}

network! {
    struct TypedInput: Shape1<4> -> Shape1<2> {
        Slip, // error
    }
}

network! {
    struct TypedTensors: Shape1<3> -> Shape1<2> {
        Slip, // error
    }
}

fn main() {
    let _ = (Unknown::init(1), Repeated::fc, InBlock::layer1);
}
