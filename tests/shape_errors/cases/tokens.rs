use shapewise::prelude::*;

network! {
    struct NoEmbedding: Tokens<8> -> Shape1<4> {
        Dense<8, 4>, // error
    }

    struct NoTokens: Shape1<8> -> Shape2<8, 4> {
        Embedding<100, 4>, // error
    }

    struct NoParentheses: Shape1<4> -> Shape1<4> {
        Learned<Shape1<4>>, // error
    }

    struct NoInput: (x: Shape1<4>) -> Shape1<4> {
        y: Relu(), // error
        Add(x, y),
    }

    struct UnusedInput: Shape1<4> -> Shape1<4> {
        Constant<Shape1<4>>(), // error
    }
}

fn main() {}
