use shapewise::prelude::*;

network! {
    struct LastAxis: Shape2<10, 16> -> Shape2<10, 4> {
        Dense<10, 4>, // error
    }

    struct Depths: (a: Shape2<3, 5>, b: Shape2<4, 7>) -> Shape2<3, 7> {
        MatMul(a, b), // error
    }

    struct NotTransposed: (a: Shape2<3, 5>, b: Shape2<4, 5>) -> Shape2<3, 4> {
        MatMul(a, b), // error
    }

    struct Stacks: (a: Shape3<2, 3, 5>, b: Shape3<4, 5, 7>) -> Shape3<2, 3, 7> {
        MatMul(a, b), // error
    }

    struct Vector: (a: Shape2<3, 5>, b: Shape1<5>) -> Shape1<3> {
        MatMul(a, b), // error
    }

    struct FewPositions: Shape2<10, 16> -> Shape2<10, 16> {
        Positions<8, 16>, // error
    }

    struct Features: Shape2<10, 16> -> Shape2<10, 16> {
        MultiheadAttention<12, 4, Causal>, // error
    }

    struct Signal: Shape2<16, 10> -> Shape2<16, 10> {
        MultiheadAttention<16, 4>, // error
    }

    struct Picture: Shape3<16, 4, 4> -> Shape3<16, 4, 4> {
        MultiheadAttention<16, 4>, // error
    }

    struct Heads: Shape2<10, 16> -> Shape2<10, 16> {
        TransformerEncoderLayer<16, 3, 32>, // error
    }

    struct NoHeads: Shape2<10, 16> -> Shape2<10, 16> {
        TransformerEncoderLayer<16, 0, 32>, // error
    }

    struct Width: Shape2<10, 16> -> Shape2<10, 16> {
        TransformerEncoderLayer<12, 4, 32, NormFirst, Gelu>, // error
    }

    struct Activation: Shape2<10, 16> -> Shape2<10, 16> {
        TransformerEncoderLayer<16, 4, 32, Tanh>, // error
    }

    struct StreamLooksAhead: Shape1<16> -> Shape1<16> {
        TransformerEncoderLayer<16, 4, 32>, // error
    }

    struct NoCache: Shape1<16> -> Shape1<16> {
        MultiheadAttention<16, 4, Causal>, // error
    }

    struct CacheLooksAhead: Shape2<10, 16> -> Shape2<10, 16> {
        MultiheadAttention<16, 4, Cache<4>>, // error
    }
}

fn main() {}
