use shapewise::prelude::*;

network! {
    struct DenseSize: Shape3<1, 28, 28> -> Shape1<10> {
        Conv<1, 64, 5, 5>, MaxPool<2>, Flatten,
        fc: Dense<9000, 128>, // error
        Relu, Dense<127, 10>,
    }
}

network! {
    struct NoFlatten: Shape3<1, 28, 28> -> Shape1<10> {
        Conv<1, 4, 5, 5>, Relu,
        Dense<2304, 10>, // error
    }
}

network! {
    struct DenseOfNothing: Shape1<4> -> Shape1<4> {
        Dense<4, 0>, // error
    }
}

network! {
    struct Output: Shape1<4> -> Shape1<3> { // error
        Dense<4, 2>,
    }
}

network! {
    struct Channels: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 4, 3, 3>,
        Conv<5, 3, 3, 3>, // error
    }
}

network! {
    struct ConvOfSignal: Shape2<3, 8> -> Shape2<3, 8> {
        Conv<3, 3, 1, 1>, // error
    }
}

network! {
    struct ConvOfVector: Shape1<4> -> Shape1<4> {
        Conv<1, 3, 1, 1>, // error
    }
}

network! {
    struct LargeWindow: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        MaxPool<2>,
        Conv<3, 3, 5, 5>, // error
    }
}

network! {
    struct DilatedWindow: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 3, 3, Dilation<4>>, // error
    }
}

network! {
    struct EmptyWindow: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv<3, 3, 0, 3>, // error
    }
}

network! {
    struct SignalChannels: Shape2<3, 8> -> Shape2<3, 8> {
        Conv1d<8, 3, 3>, // error
    }
}

network! {
    struct Conv1dOfPicture: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Conv1d<3, 3, 1>, // error
    }
}

network! {
    struct LongWindow: Shape2<1, 44100> -> Shape2<1, 1> {
        Conv1d<1, 1, 44101>, // error
    }
}

network! {
    struct StreamNotCausal: Shape1<4> -> Shape1<4> {
        Conv1d<4, 4, 3>, // error
    }
}

network! {
    struct LargePool: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        MaxPool<9>, // error
    }
}

network! {
    struct TallPool: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        AvgPool2d<9, 2>, // error
    }
}

network! {
    struct LongPool: Shape2<3, 8> -> Shape2<3, 8> {
        AvgPool1d<9>, // error
    }
}

network! {
    struct PoolOfVector: Shape1<4> -> Shape1<4> {
        AvgPool<2>, // error
    }
}

network! {
    struct Pool1dOfPicture: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        MaxPool1d<2>, // error
    }
}

network! {
    struct GlobalPoolOfVector: Shape1<4> -> Shape1<4> {
        GlobalAvgPool, // error
    }
}

network! {
    struct ReshapeCount: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Reshape<Shape2<3, 65>>, // error
    }
}

network! {
    struct ReshapeRank: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Reshape<Shape4<1, 3, 8, 8>>, // error
    }
}

network! {
    struct FirstOfVector: Shape1<4> -> Shape1<4> {
        ChannelsFirst, // error
    }
}

network! {
    struct LastOfVector: Shape1<4> -> Shape1<4> {
        ChannelsLast, // error
    }
}

network! {
    struct BatchNormChannels: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        BatchNorm<8>, // error
    }
}

network! {
    struct LayerNormAxis: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        LayerNorm<3>, // error
    }
}

network! {
    struct StandardizeChannels: Shape1<4> -> Shape1<4> {
        Standardize<5>, // error
    }
}

network! {
    struct RnnSize: Shape1<4> -> Shape1<4> {
        Rnn<3, 4>, // error
    }
}

network! {
    struct GruOfSignal: Shape2<3, 8> -> Shape2<3, 8> {
        Gru<3, 4>, // error
    }
}

network! {
    struct LstmOfNothing: Shape1<4> -> Shape1<4> {
        Lstm<4, 0>, // error
    }
}

network! {
    struct Paths: Shape3<3, 8, 8> -> Shape3<3, 8, 8> {
        Residual<Conv<3, 3, 3, 3>>, // error
    }
}

network! {
    struct Projection: Shape1<4> -> Shape1<4> {
        Residual<Dense<4, 8>, Dense<4, 7>>, // error
    }
}

network! {
    struct InsideResidual: Shape1<4> -> Shape1<4> {
        Residual<(Dense<4, 8>, Relu, Dense<7, 4>)>, // error
    }
}

network! {
    struct Trunk: Shape1<4> -> Shape1<4> {
        Dense<4, 4>,
    }
}

network! {
    struct Nested: Shape1<5> -> Shape1<4> {
        Trunk, // error
    }
}

network! {
    struct NotALayer: Shape1<4> -> Shape1<4> {
        Mse, // error
    }
}

network! {
    struct FourAxes: Shape4<2, 3, 8, 8> -> Shape4<2, 3, 8, 8> {
        Relu, // error
    }
}

fn main() {}
