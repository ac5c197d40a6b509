use shapewise::prelude::*;

network! {
    struct LooksAhead: Shape1<3> -> Shape1<8> {
        Gru<3, 4, Bidirectional>, // error
    }
}

network! {
    struct WrongFeatures: Shape2<20, 5> -> Shape2<20, 8> {
        Lstm<3, 4, Bidirectional>, // error
    }
}

network! {
    struct SignalIntoGru: Shape2<1, 20> -> Shape1<4> {
        Conv1d<1, 8, 3>,
        Gru<8, 4>, // error
        LastStep,
    }
}

network! {
    struct PictureIntoRnn: Shape3<3, 4, 5> -> Shape1<4> {
        Rnn<5, 4>, // error
    }
}

network! {
    struct NoSteps: Shape2<0, 3> -> Shape2<0, 4> {
        Rnn<3, 4>, // error
    }
}

network! {
    struct StreamBothWays: Shape2<4, 3> -> Shape2<4, 8> {
        Gru<3, 4, Streaming, Bidirectional>, // error
    }
}

network! {
    struct FrameOfOneStep: Shape1<3> -> Shape1<4> {
        Gru<3, 4, Streaming>, // error
    }
}

network! {
    struct ForgetsEachFrame: Shape2<1, 8> -> Shape2<4, 4> { // error
        Conv1d<1, 3, 4, Causal, Streaming, Stride<2>>, Relu, ChannelsLast, Gru<3, 4>,
    }
}

network! {
    struct FramesBothWays: Shape2<8, 3> -> Shape2<8, 8> { // error
        Gru<3, 4, Streaming>, context: (Tanh, Lstm<4, 4, Bidirectional>),
    }
}

network! {
    struct LooksAheadBeforeStream: Shape2<1, 8> -> Shape2<3, 8> { // error
        Conv1d<1, 3, 3, Same>, Relu, Conv1d<3, 3, 3, Causal, Streaming>,
    }
}

network! {
    struct PadsBesideStream: Shape2<3, 8> -> Shape2<3, 8> { // error
        Residual<Conv1d<3, 3, 3, Causal, Streaming>, Conv1d<3, 3, 2, Causal>>,
    }
}

network! {
    struct PoolAcrossFrames: Shape2<1, 8> -> Shape2<3, 2> { // error
        Conv1d<1, 3, 3, Causal, Streaming>, MaxPool1d<3>,
    }
}

network! {
    struct LastOfOneStep: Shape1<3> -> Shape1<4> {
        Gru<3, 4>,
        LastStep, // error
    }
}

network! {
    struct LastOfPicture: Shape3<3, 4, 5> -> Shape1<5> {
        LastStep, // error
    }
}

network! {
    struct LastOfNothing: Shape2<0, 3> -> Shape1<3> {
        LastStep, // error
    }
}

network! {
    struct RaggedFrame: Shape2<1, 10> -> Shape2<4, 3> {
        Conv1d<1, 4, 8, Causal, Streaming, Stride<4>>, // error
    }
}

network! {
    struct StreamWithoutStride: Shape2<1, 10> -> Shape2<4, 3> {
        Conv1d<1, 4, 8, Causal, Streaming, Groups<0>, Stride<0>>, // error
    }
}

network! {
    struct StreamLooksAhead: Shape2<1, 8> -> Shape2<4, 8> {
        Conv1d<1, 4, 3, Same, Streaming>, // error
    }
}

network! {
    struct StreamOfPictures: Shape3<1, 8, 8> -> Shape3<4, 6, 6> {
        Conv<1, 4, 3, 3, Streaming>, // error
    }
}

fn main() {}
