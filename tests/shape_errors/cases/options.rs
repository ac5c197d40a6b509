use shapewise::prelude::*;

network! {
    struct ZeroStride: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 3, 3, Stride<0>>, // error
    }
}

network! {
    struct ZeroPoolStride: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        MaxPool<2, Stride<2, 0>>, // error
    }
}

network! {
    struct ZeroDilation: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 3, 3, Dilation<0>>, // error
    }
}

network! {
    struct UnevenGroups: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 4, 3, 3, Groups<3>>, // error
    }
}

network! {
    struct ZeroGroups: Shape2<3, 8> -> Shape2<3, 8> {
        Conv1d<3, 3, 3, Groups<0>>, // error
    }
}

network! {
    struct OnlyPadding: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        MaxPool<2, Pad<2>>, // error
    }
}

network! {
    struct Repeated: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 3, 3, Stride<1>, Stride<2>>, // error
    }
}

network! {
    struct TwoPaddings: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 3, 3, Same, Pad<1>>, // error
    }
}

network! {
    struct SecondAxis: Shape2<3, 8> -> Shape2<3, 8> {
        Conv1d<3, 3, 3, Stride<1, 2>>, // error
    }
}

network! {
    struct StridedStream: Shape1<4> -> Shape1<4> {
        Conv1d<4, 4, 3, Causal, Stride<2>>, // error
    }
}

network! {
    struct StridedDense: Shape1<4> -> Shape1<4> {
        Dense<4, 4, Stride<2>>, // error
    }
}

network! {
    struct PaddedLstm: Shape1<4> -> Shape1<4> {
        Lstm<4, 4, Same>, // error
    }
}

network! {
    struct NotAnOption: Shape1<4> -> Shape1<4> {
        Dense<4, 4, Relu>, // error
    }

    struct NoOption: Shape1<4> -> Shape1<4> {
        Dense<4, 4, Shape1<4>>, // error
    }
}

network! {
    struct DropsAll: Shape1<4> -> Shape1<4> {
        Dropout<100>, // error
    }
}

network! {
    struct LargeMomentum: Shape1<4> -> Shape1<4> {
        BatchNorm<4, Momentum<3, 2>>, // error
    }
}

network! {
    struct ZeroDenominator: Shape1<4> -> Shape1<4> {
        LeakyRelu<1, 0>, // error
    }
}

fn main() {}
