use shapewise::prelude::*;

network! {
    struct WrongChannels: Shape3<8, 4, 4> -> Shape3<3, 8, 8> {
        ConvTranspose<16, 3, 2, 2, STRIDE2>, // error
    }
}

network! {
    struct CroppedAway: Shape2<2, 2> -> Shape2<2, 1> {
        ConvTranspose1d<2, 2, 3, Pad<2>>, // error
    }
}

network! {
    struct LongOutputPad: Shape3<2, 4, 4> -> Shape3<2, 10, 10> {
        ConvTranspose<2, 2, 2, 2, STRIDE2, OutputPad<2>>, // error
    }
}

network! {
    struct SameWithOutputPad: Shape3<2, 4, 4> -> Shape3<2, 8, 8> {
        ConvTranspose<2, 2, 3, 3, STRIDE2, Same, OutputPad<1>>, // error
    }
}

network! {
    struct ZeroStride: Shape3<2, 4, 4> -> Shape3<2, 8, 8> {
        ConvTranspose<2, 2, 3, 3, Stride<0>, Same>, // error
    }
}

network! {
    struct UnevenGroups: Shape3<4, 4, 4> -> Shape3<3, 4, 4> {
        ConvTranspose<4, 3, 1, 1, Groups<2>>, // error
    }
}

network! {
    struct TransposedStep: Shape1<2> -> Shape1<2> {
        ConvTranspose1d<2, 2, 3, Causal>, // error
    }
}

network! {
    struct TransposedFrame: Shape2<2, 4> -> Shape2<2, 8> {
        ConvTranspose1d<2, 2, 4, STRIDE2, Causal, Streaming>, // error
    }
}

network! {
    struct UpsampledStep: Shape1<4> -> Shape1<8> {
        Upsample<2, Bilinear>, // error
    }
}

network! {
    struct NearestCorners: Shape3<2, 4, 4> -> Shape3<2, 8, 8> {
        Upsample<2, AlignCorners>, // error
    }
}

network! {
    struct FewChannels: Shape3<6, 4, 4> -> Shape3<1, 8, 8> {
        PixelShuffle<2>, // error
    }
}

network! {
    struct OddSide: Shape3<1, 5, 4> -> Shape3<4, 2, 2> {
        PixelUnshuffle<2>, // error
    }
}

network! {
    struct UnevenShuffle: Shape3<7, 4, 4> -> Shape3<7, 4, 4> {
        ChannelShuffle<2>, // error
    }
}

network! {
    struct DeepMirror: Shape3<1, 3, 8> -> Shape3<1, 9, 14> {
        ReflectionPad<3>, // error
    }
}

network! {
    struct PaddedSignal: Shape2<1, 8> -> Shape2<1, 10> {
        ReplicationPad<1>, // error
    }
}

network! {
    struct PeakOfVector: Shape1<8> -> Shape1<8> {
        GlobalMaxPool, // error
    }
}

network! {
    struct PaintedFrames: Shape2<2, 4> -> Shape2<2, 8> { // error
        Conv1d<2, 2, 3, Causal, Streaming>,
        ConvTranspose1d<2, 2, 4, STRIDE2, Causal>,
    }
}

network! {
    struct InterpolatedFrames: Shape2<2, 4> -> Shape2<2, 8> { // error
        Conv1d<2, 2, 3, Causal, Streaming>,
        Upsample<2, Bilinear>,
    }
}

network! {
    struct PaddedFrames: Shape2<2, 4> -> Shape2<2, 8> { // error
        Conv1d<2, 2, 3, Causal, Streaming>,
        ReflectionPad1d<2>,
    }
}

network! {
    struct TiledFrames: Shape2<2, 4> -> Shape2<2, 8> {
        Conv1d<2, 2, 3, Causal, Streaming>,
        ConvTranspose1d<2, 2, 2, STRIDE2>,
    }
}

network! {
    struct CopiedFrames: Shape2<2, 4> -> Shape2<2, 8> {
        Conv1d<2, 2, 3, Causal, Streaming>,
        Upsample<2>,
    }
}

fn main() {}
