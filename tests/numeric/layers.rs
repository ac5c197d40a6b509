//! Every layer and option, against finite differences in `f64` and against PyTorch in `f32`.

use crate::fixture::layer_cases;
use shapewise::prelude::*;

network! { struct Inner: Shape1<5> -> Shape1<3> { first: Dense<5, 3>, Tanh } }

layer_cases! {
    dense: Shape1<19> -> Shape1<7> { Dense<19, 7> }
    dense_square: Shape1<10> -> Shape1<10> { Dense<10, 10, NoBias> }
    nested: Shape1<5> -> Shape1<1> { trunk: Inner, Identity, head: Dense<3, 1> }

    conv: Shape3<2, 6, 7> -> Shape3<3, 4, 6> { Conv<2, 3, 3, 2> }
    conv_strided: Shape3<1, 14, 13> -> Shape3<4, 3, 3> { Conv<1, 4, 5, 5, STRIDE4> }
    conv_uneven: Shape3<2, 7, 9> -> Shape3<3, 4, 4> { Conv<2, 3, 2, 3, Dilation<2, 1>, Pad<1, 2>, Stride<2, 3>> }
    conv_four_sides: Shape3<3, 4, 5> -> Shape3<2, 5, 6> { Conv<3, 2, 2, 2, Pad<0, 1, 2, 1>, NoBias> }
    conv_same: Shape3<1, 49, 10> -> Shape3<1, 25, 5> { Conv<1, 1, 10, 4, Same, Stride<2>> }
    conv_same_dilated: Shape3<2, 5, 6> -> Shape3<2, 5, 6> { Conv<2, 2, 2, 3, Same, Dilation<3>> }
    conv_groups: Shape3<6, 4, 3> -> Shape3<9, 3, 2> { Conv<6, 9, 2, 2, Groups<3>> }
    conv_depthwise: Shape3<5, 5, 4> -> Shape3<5, 3, 2> { Conv<5, 5, 3, 3, Groups<5>, Pad<1>, Stride<2>> }
    conv_multiplier: Shape3<3, 4, 4> -> Shape3<6, 2, 2> { Conv<3, 6, 2, 2, Groups<3>, Dilation<2>> }
    conv_pointwise: Shape3<7, 3, 3> -> Shape3<5, 2, 2> { Conv<7, 5, 1, 1, Stride<2>> }
    conv1d: Shape2<3, 13> -> Shape2<5, 6> { Conv1d<3, 5, 3, Stride<2>, Pad<1, 2>, Dilation<2>> }
    conv1d_same: Shape2<4, 7> -> Shape2<6, 7> { Conv1d<4, 6, 4, Same, Groups<2>, NoBias> }
    conv1d_causal: Shape2<2, 9> -> Shape2<3, 9> { Conv1d<2, 3, 3, Causal, Dilation<2>> }

    max_pool: Shape3<3, 5, 7> -> Shape3<3, 2, 3> { MaxPool<2> }
    max_pool_overlapping: Shape3<2, 7, 8> -> Shape3<2, 4, 4> { MaxPool<3, Stride<2>, Pad<1>> }
    max_pool_ceil: Shape3<2, 5, 7> -> Shape3<2, 3, 3> { MaxPool2d<2, 3, Stride<2>, CeilMode> }
    max_pool_same: Shape3<2, 6, 5> -> Shape3<2, 3, 3> { MaxPool<3, Stride<2>, Same> }
    max_pool_after_sigmoid: Shape3<17, 2, 4> -> Shape3<17, 1, 2> { Sigmoid, MaxPool<2> }
    max_pool1d: Shape2<3, 11> -> Shape2<3, 6> { MaxPool1d<3, Stride<2>, Pad<1>> }
    avg_pool: Shape3<3, 5, 7> -> Shape3<3, 2, 3> { AvgPool<2> }
    avg_pool_overlapping: Shape3<2, 7, 8> -> Shape3<2, 4, 4> { AvgPool<3, Stride<2>, Pad<1>> }
    avg_pool_ceil: Shape3<2, 6, 8> -> Shape3<2, 4, 3> { AvgPool2d<3, 2, Stride<2, 3>, Pad<1, 0>, CeilMode> }
    avg_pool_exclude: Shape3<2, 6, 5> -> Shape3<2, 4, 3> { AvgPool<3, Stride<2>, Pad<1>, ExcludePad, CeilMode> }
    avg_pool1d: Shape2<3, 11> -> Shape2<3, 2> { AvgPool1d<4> }
    global_pool: Shape3<5, 3, 4> -> Shape1<5> { GlobalAvgPool }
    global_pool1d: Shape2<17, 3> -> Shape1<17> { GlobalAvgPool }

    flatten: Shape3<3, 2, 5> -> Shape1<30> { Flatten }
    reshape: Shape3<3, 2, 4> -> Shape2<4, 3> { Reshape<Shape2<4, 6>>, MaxPool1d<2> }
    channels_first: Shape3<4, 6, 3> -> Shape3<3, 2, 3> { ChannelsFirst, MaxPool<2> }
    channels_last: Shape3<3, 2, 5> -> Shape1<30> { ChannelsLast, Flatten }

    activation_sigmoid: Shape1<37> -> Shape1<37> { Sigmoid }
    activation_tanh: Shape1<37> -> Shape1<37> { Tanh }
    activation_relu: Shape1<37> -> Shape1<37> { Relu }
    activation_relu6: Shape1<37> -> Shape1<37> { Relu6 }
    activation_leaky_relu: Shape1<37> -> Shape1<37> { LeakyRelu, LeakyRelu<7, 2> }
    activation_elu: Shape1<37> -> Shape1<37> { Elu, Elu<1, 2> }
    activation_swish: Shape1<37> -> Shape1<37> { Swish }
    activation_gelu: Shape1<37> -> Shape1<37> { Gelu }
    activation_gelu_tanh: Shape1<37> -> Shape1<37> { GeluTanh }
    activation_hard_sigmoid: Shape1<37> -> Shape1<37> { HardSigmoid }
    activation_hard_swish: Shape1<37> -> Shape1<37> { HardSwish }
    softmax: Shape1<19> -> Shape1<19> { Softmax }
    softmax_picture: Shape3<3, 2, 5> -> Shape3<3, 2, 5> { Softmax }
    log_softmax: Shape1<19> -> Shape1<19> { LogSoftmax }

    batch_norm: Shape3<3, 4, 5> -> Shape3<3, 4, 5> { BatchNorm<3> }
    batch_norm_options: Shape2<17, 5> -> Shape2<17, 5> { BatchNorm<17, Epsilon<1, 10>, Momentum<1, 4>, NoAffine> }
    layer_norm: Shape1<19> -> Shape1<19> { LayerNorm<19> }
    layer_norm_picture: Shape3<2, 3, 5> -> Shape3<2, 3, 5> { LayerNorm<5, NoBias, Epsilon<1, 10>> }
    layer_norm_plain: Shape2<3, 7> -> Shape2<3, 7> { LayerNorm<7, NoAffine> }
    standardize: Shape2<5, 3> -> Shape2<5, 3> { Standardize<5> }

    residual: Shape1<7> -> Shape1<7> { Residual<(Dense<7, 5>, Tanh, Dense<5, 7>, Sigmoid)> }
    residual_projection: Shape3<2, 5, 4> -> Shape3<3, 3, 2> {
        Residual<(Conv<2, 3, 3, 3, Pad<1>, Stride<2>, NoBias>, BatchNorm<3>, Relu), Conv<2, 3, 1, 1, Stride<2>>>,
    }
}
