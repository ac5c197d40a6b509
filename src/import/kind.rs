//! The library's types that generated source may name.

macro_rules! kinds {
    ($($name:ident)*) => {
        /// A layer or an option. Options are sorted as the library's `Layer::NAME` sorts them.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind {
            $($name,)*
            /// An input of the network. Its one size is its position among the graph's inputs.
            Input,
        }

        // A name that the prelude lacks does not compile.
        #[expect(unused_imports)]
        use crate::prelude::{$($name as _),*};

        impl Kind {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                    Self::Input => "Input",
                }
            }
        }
    };
}

kinds! {
    RnnCell GruCell ResetFirstGruCell LstmCell Seeded
    Stride Pad Causal Dilation Groups Axis OutputPad Bilinear AlignCorners Affine Bidirectional TransposeB
    NoBias NoAffine CeilMode ExcludePad Epsilon Momentum

    Abs Clamp Cos Elu Erf Exp Gelu GeluTanh HardSigmoid HardSwish Heaviside LeakyRelu Log Mish PRelu Relu Relu6 Selu
    Sigmoid Sin Softplus Sqrt Swish Tanh Trunc Softmax LogSoftmax Dropout
    Add Sub Mul Div MatMul Concat Where Constant Residual
    Dense Embedding Conv Conv1d ConvTranspose ConvTranspose1d Rnn Gru Lstm Scan
    AvgPool AvgPool1d AvgPool2d MaxPool MaxPool1d MaxPool2d GlobalAvgPool
    BatchNorm GroupNorm InstanceNorm LayerNorm RmsNorm Standardize
    Identity Flatten Reshape ChannelsFirst ChannelsLast Permute Slice LastStep Gather Upsample
    ChannelShuffle PixelShuffle PixelUnshuffle
    ZeroPad ZeroPad1d ReflectionPad ReflectionPad1d ReplicationPad ReplicationPad1d
}
