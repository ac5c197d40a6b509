//! Random graphs, written by `make.py`.

use shapewise::prelude::*;

network! {
    struct Gated<const C: usize>(x) { a: Conv1d<C, C, 2, Causal>, t: Tanh, b: Conv1d<C, C, 1>(x), s: Sigmoid, g: Mul(t, s), Add(x, g) }
    struct Excite<const C: usize>(x) { GlobalAvgPool, fc: Dense<C, C>, gate: Sigmoid, Mul(x, gate) }
    struct Blend(a, b) { d: Sub(a, b), s: Sigmoid, m: Mul(s, a), Add(m, b, d) }
}

cases! {
    graph0: (x0: Shape2<3, 7>, x1: Shape3<3, 5, 6>, x2: Shape3<2, 4, 4>) -> (v9: Shape3<1, 2, 2>, v4: Shape3<1, 4, 4>, v0: Shape2<3, 7>, v5: Shape3<2, 4, 4>, v10: Shape3<1, 2, 2>, v1: Shape3<3, 5, 6>) {
        v0: Gated<3>(x0), v1: Excite<3>(x1), v2: Conv<2, 1, 1, 1>(x2), v3: Identity, v4: Elu, v5: Relu(x2), v6: (Sigmoid, MaxPool<2>)(v2), v7: Sub(v6, v6), v8: Add(v6, v7), v9: Tanh, v10: Conv<1, 1, 1, 1>(v8),
    }
    graph1: (x0: Shape1<3>) -> (v4: Shape1<2>, v2: Shape1<1>) {
        v0: Residual<(Dense<3, 2>, Tanh), Dense<3, 2>>, v1: Slice<1, 2, Axis<0>>, v2: Slice<0, 1, Axis<0>>, v3: Add(v0, v1), v4: Add(v3, v1),
    }
    graph2: (x0: Shape3<3, 5, 6>) -> (v4: Shape3<3, 5, 6>, v5: Shape1<3>, v3: Shape3<3, 5, 6>) {
        v0: (BatchNorm<3>, Relu), v1: Elu, v2: Excite<3>, v3: Blend(v1, v2), v4: Swish(x0), v5: GlobalAvgPool(v2),
    }
    graph3: (x0: Shape1<3>) -> (v9: Shape1<3>, v11: Shape1<2>) {
        v0: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>, v1: Add(x0, v0), v2: Softmax, v3: Sigmoid, v4: Div(v2, v3), v5: Sigmoid, v6: Div(v4, v5), v7: Add(v6, v3), v8: Sigmoid, v9: Div(v5, v8), v10: Relu(v1), v11: Slice<1, 3, Axis<0>>,
    }
    graph4: (x0: Shape3<2, 4, 4>) -> (v2: Shape3<2, 4, 4>, v5: Shape3<1, 4, 4>, v7: Shape3<2, 4, 4>) {
        v0: Excite<2>, v1: Excite<2>, v2: Identity, v3: Elu(x0), v4: Identity, v5: Conv<2, 1, 1, 1>, v6: Blend(v3, x0), v7: Softmax,
    }
    graph5: (x0: Shape1<5>, x1: Shape3<2, 4, 4>) -> (v5: Shape1<2>, v6: Shape1<2>) {
        v0: Residual<(Dense<5, 2>, Tanh), Dense<5, 2>>(x0), v1: Conv<2, 3, 3, 3, Same>(x1), v2: GlobalAvgPool, v3: Swish, v4: Slice<0, 1, Axis<0>>, v5: Dense<1, 2>, v6: Sigmoid(v0),
    }
    graph6: (x0: Shape2<3, 7>) -> (v5: Shape2<6, 7>) {
        v0: Conv1d<3, 3, 3, Same>, v1: Sigmoid, v2: Div(v0, v1), v3: Softmax, v4: Concat<Axis<0>>(v3, v1), v5: Softmax,
    }
    graph7: (x0: Shape3<3, 5, 6>, x1: Shape2<3, 7>) -> (v0: Shape3<2, 5, 6>, v9: Shape2<7, 7>) {
        v0: Conv<3, 2, 3, 3, Same>(x0), v1: Gated<3>(x1), v2: Sub(v1, x1), v3: Relu, v4: Conv1d<3, 2, 3, Same>, v5: Add(v4, v4), v6: Sigmoid, v7: Add(v6, v6), v8: Concat<Axis<0>>(v7, x1, v5), v9: Sub(v8, v8),
    }
    graph8: (x0: Shape3<2, 4, 4>) -> (v4: Shape3<1, 2, 2>, v5: Shape3<2, 1, 1>, v0: Shape3<1, 4, 4>) {
        v0: Conv<2, 1, 1, 1>, v1: Tanh(x0), v2: Swish, v3: (Sigmoid, MaxPool<2>), v4: Slice<1, 2, Axis<0>>, v5: MaxPool<2>(v3),
    }
    graph9: (x0: Shape1<3>, x1: Shape3<2, 4, 4>, x2: Shape3<2, 4, 4>) -> (v5: Shape1<3>, v6: Shape3<12, 4, 4>, v8: Shape3<1, 4, 4>, v1: Shape3<2, 4, 4>) {
        v0: Dense<3, 3>(x0), v1: (BatchNorm<2>, Relu)(x1), v2: Conv<2, 5, 3, 3, Same>(x2), v3: Concat<Axis<0>>(v2, x1, v2), v4: Tanh(v0), v5: Dense<3, 3>, v6: Add(v3, v3), v7: Conv<12, 1, 1, 1>(v3), v8: Identity,
    }
    graph10: (x0: Shape2<3, 7>) -> (v4: Shape1<3>) {
        v0: Excite<3>, v1: Slice<5, 6, Axis<1>>, v2: Relu, v3: Mul(x0, v2), v4: GlobalAvgPool,
    }
    graph11: (x0: Shape1<3>, x1: Shape2<3, 7>, x2: Shape2<3, 7>) -> (v3: Shape2<3, 7>, v9: Shape1<3>, v8: Shape1<3>, v1: Shape2<3, 7>) {
        v0: Dense<3, 3>(x0), v1: Excite<3>(x1), v2: Conv1d<3, 3, 3, Same>(x2), v3: Excite<3>, v4: Concat<Axis<0>>(v0, v0), v5: Dense<6, 3>, v6: Slice<1, 2, Axis<0>>, v7: Slice<0, 1, Axis<0>>, v8: Blend(x0, v7), v9: Relu(v5),
    }
    graph12: (x0: Shape3<2, 4, 4>, x1: Shape1<5>, x2: Shape1<3>) -> (v8: Shape1<3>, v5: Shape3<2, 4, 4>, v4: Shape1<3>, v1: Shape1<5>) {
        v0: Conv<2, 1, 1, 1>(x0), v1: Dense<5, 5>(x1), v2: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>(x2), v3: Slice<2, 3, Axis<0>>, v4: Sigmoid(x2), v5: Blend(x0, v0), v6: Dense<5, 2>(x1), v7: Slice<0, 2, Axis<0>>, v8: Concat<Axis<0>>(v7, v3),
    }
    graph13: (x0: Shape3<2, 4, 4>, x1: Shape1<5>) -> (v1: Shape1<3>, v11: Shape3<3, 4, 4>, v7: Shape1<7>) {
        v0: Conv<2, 1, 1, 1>(x0), v1: Dense<5, 3>(x1), v2: Residual<(Dense<5, 3>, Tanh), Dense<5, 3>>(x1), v3: Identity, v4: Identity(x0), v5: Identity, v6: GlobalAvgPool, v7: Concat<Axis<0>>(v6, v6, v3), v8: Blend(v0, v3), v9: Sigmoid(v2), v10: Div(v8, v9), v11: Mul(v2, v10),
    }
    graph14: (x0: Shape1<3>) -> (v1: Shape1<3>, v7: Shape1<3>, v10: Shape1<4>) {
        v0: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>, v1: Add(v0, v0), v2: Slice<1, 2, Axis<0>>(v0), v3: Sigmoid, v4: Tanh, v5: Mul(v4, x0), v6: Relu, v7: Identity, v8: Sigmoid(v4), v9: Div(v5, v8), v10: Concat<Axis<0>>(v9, v8),
    }
    graph15: (x0: Shape3<3, 5, 6>) -> (v5: Shape3<1, 2, 3>) {
        v0: Conv<3, 1, 1, 1>, v1: Sub(v0, v0), v2: (Sigmoid, MaxPool<2>), v3: Identity, v4: Identity, v5: Softmax,
    }
    graph16: (x0: Shape2<3, 7>, x1: Shape2<3, 7>) -> (v5: Shape2<3, 14>) {
        v0: Gated<3>(x0), v1: Gated<3>(x1), v2: Concat<Axis<1>>(v1, v0), v3: Identity, v4: Softmax, v5: Excite<3>,
    }
    graph17: (x0: Shape3<2, 4, 4>, x1: Shape3<2, 4, 4>, x2: Shape3<2, 4, 4>) -> (v11: Shape3<1, 4, 4>, v4: Shape3<2, 4, 4>, v1: Shape3<2, 4, 4>, v7: Shape3<1, 4, 4>) {
        v0: (BatchNorm<2>, Relu)(x0), v1: Conv<2, 2, 3, 3, Same>(x1), v2: Excite<2>(x2), v3: Blend(x2, v2), v4: Identity(x0), v5: Softmax(v0), v6: Sub(v5, v2), v7: Conv<2, 1, 1, 1>, v8: Mul(x0, v3), v9: Mul(x1, v8), v10: Conv<2, 1, 1, 1>, v11: Tanh,
    }
    graph18: (x0: Shape3<3, 5, 6>) -> (v5: Shape3<3, 2, 3>) {
        v0: (BatchNorm<3>, Relu), v1: (Sigmoid, MaxPool<2>), v2: Tanh, v3: Add(v2, v2), v4: Softmax, v5: Sub(v4, v4),
    }
    graph19: (x0: Shape1<3>) -> (v4: Shape1<2>, v2: Shape1<2>, v8: Shape1<5>) {
        v0: Dense<3, 2>, v1: Mul(v0, v0), v2: Sigmoid, v3: Relu(v1), v4: Relu, v5: Sigmoid(x0), v6: Div(x0, v5), v7: Residual<(Dense<3, 5>, Tanh), Dense<3, 5>>, v8: Elu,
    }
    graph20: (x0: Shape3<2, 4, 4>) -> (v9: Shape3<2, 4, 4>, v7: Shape1<2>, v8: Shape3<2, 4, 4>) {
        v0: (BatchNorm<2>, Relu), v1: GlobalAvgPool(x0), v2: Sigmoid(v0), v3: Div(v1, v2), v4: Mul(v1, v3), v5: GlobalAvgPool, v6: Dense<2, 2>, v7: Sigmoid, v8: Add(x0, v1), v9: Sub(v2, v0),
    }
    graph21: (x0: Shape2<3, 7>) -> (v7: Shape2<3, 7>, v8: Shape2<3, 7>, v5: Shape2<3, 7>) {
        v0: Excite<3>, v1: Identity, v2: Sub(v1, v1), v3: Sigmoid(x0), v4: Div(v2, v3), v5: Excite<3>, v6: Sigmoid(v2), v7: Div(x0, v6), v8: Excite<3>(v4),
    }
    graph22: (x0: Shape3<3, 5, 6>) -> (v5: Shape3<3, 5, 12>) {
        v0: Excite<3>, v1: (BatchNorm<3>, Relu), v2: Sub(v1, v0), v3: (BatchNorm<3>, Relu), v4: Identity, v5: Concat<Axis<2>>(v4, v3),
    }
    graph23: (x0: Shape3<3, 5, 6>, x1: Shape3<3, 5, 6>) -> (v6: Shape3<3, 5, 6>, v7: Shape3<3, 5, 6>) {
        v0: Excite<3>(x0), v1: (BatchNorm<3>, Relu)(x1), v2: Slice<0, 3, Axis<0>>(v0), v3: Sigmoid(v1), v4: Div(v2, v3), v5: Conv<3, 3, 3, 3, Same>, v6: Sub(v1, v5), v7: Mul(x1, v2),
    }
    graph24: (x0: Shape1<3>, x1: Shape3<3, 5, 6>, x2: Shape3<3, 5, 6>) -> (v2: Shape3<3, 5, 6>, v10: Shape1<3>, v11: Shape3<3, 5, 6>, v7: Shape3<3, 5, 6>) {
        v0: Dense<3, 3>(x0), v1: Conv<3, 3, 3, 3, Same>(x1), v2: (BatchNorm<3>, Relu)(x2), v3: Slice<2, 3, Axis<0>>(x0), v4: Slice<0, 1, Axis<0>>, v5: Sub(v3, v1), v6: Mul(v5, v3), v7: Add(v6, v0), v8: GlobalAvgPool(x2), v9: Slice<2, 3, Axis<0>>, v10: Concat<Axis<0>>(v9, v4, v9), v11: Relu(v5),
    }
    graph25: (x0: Shape3<3, 5, 6>, x1: Shape3<3, 5, 6>, x2: Shape3<2, 4, 4>) -> (v3: Shape3<2, 4, 4>, v6: Shape3<3, 15, 6>, v4: Shape3<3, 5, 6>, v0: Shape3<5, 5, 6>) {
        v0: Conv<3, 5, 3, 3, Same>(x0), v1: Conv<3, 3, 3, 3, Same>(x1), v2: Excite<2>(x2), v3: (BatchNorm<2>, Relu), v4: Mul(v1, x1), v5: Concat<Axis<1>>(x1, x1, v1), v6: Excite<3>,
    }
    graph26: (x0: Shape1<5>) -> (v7: Shape1<10>, v8: Shape1<3>) {
        v0: Residual<(Dense<5, 3>, Tanh), Dense<5, 3>>, v1: Identity, v2: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>(v0), v3: Blend(v2, v0), v4: Elu, v5: Slice<0, 1, Axis<0>>, v6: Concat<Axis<0>>(v1, v3), v7: Concat<Axis<0>>(v6, v5, v2), v8: Dense<3, 3>(v2),
    }
    graph27: (x0: Shape1<5>, x1: Shape3<2, 4, 4>, x2: Shape3<2, 4, 4>) -> (v2: Shape3<2, 4, 4>, v3: Shape1<3>, v4: Shape1<2>, v1: Shape3<2, 4, 4>, v9: Shape1<1>) {
        v0: Dense<5, 3>(x0), v1: (BatchNorm<2>, Relu)(x1), v2: (BatchNorm<2>, Relu)(x2), v3: Tanh(v0), v4: Residual<(Dense<3, 2>, Tanh), Dense<3, 2>>(v0), v5: Sigmoid(x0), v6: Div(x0, v5), v7: Mul(v6, v6), v8: Slice<0, 1, Axis<0>>, v9: Sigmoid,
    }
    graph28: (x0: Shape1<5>) -> (v6: Shape1<5>) {
        v0: Dense<5, 3>, v1: Slice<0, 1, Axis<0>>, v2: Elu, v3: Dense<1, 5>, v4: Slice<1, 2, Axis<0>>, v5: Sigmoid(x0), v6: Div(v4, v5),
    }
    graph29: (x0: Shape3<2, 4, 4>) -> (v9: Shape3<3, 4, 4>, v1: Shape3<3, 2, 2>, v8: Shape3<3, 2, 2>) {
        v0: Conv<2, 3, 3, 3, Same>, v1: (Sigmoid, MaxPool<2>), v2: (BatchNorm<3>, Relu)(v0), v3: Sub(v2, v2), v4: MaxPool<2>, v5: Identity, v6: MaxPool<2>, v7: Sigmoid(v4), v8: Div(v6, v7), v9: Softmax(v3),
    }
    graph30: (x0: Shape1<3>, x1: Shape3<3, 5, 6>) -> (v0: Shape1<3>, v9: Shape3<3, 5, 6>) {
        v0: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>(x0), v1: Excite<3>(x1), v2: Conv<3, 5, 3, 3, Same>, v3: Conv<3, 1, 1, 1>(x1), v4: Sigmoid(v2), v5: Div(v3, v4), v6: Identity, v7: Identity, v8: Conv<5, 3, 3, 3, Same>, v9: Tanh,
    }
    graph31: (x0: Shape2<3, 7>) -> (v6: Shape2<3, 7>, v0: Shape2<3, 7>) {
        v0: Gated<3>, v1: Excite<3>(x0), v2: Add(x0, v1), v3: Sigmoid, v4: Div(v2, v3), v5: GlobalAvgPool, v6: Sub(v5, v1),
    }
    graph32: (x0: Shape3<3, 5, 6>) -> (v10: Shape3<2, 2, 3>) {
        v0: (BatchNorm<3>, Relu), v1: Conv<3, 2, 3, 3, Same>, v2: Identity, v3: Sigmoid, v4: Div(v2, v3), v5: GlobalAvgPool, v6: Relu, v7: Add(v6, v4), v8: (BatchNorm<2>, Relu), v9: MaxPool<2>, v10: Add(v9, v9),
    }
    graph33: (x0: Shape1<5>) -> (v7: Shape1<20>, v5: Shape1<13>) {
        v0: Residual<(Dense<5, 3>, Tanh), Dense<5, 3>>, v1: Concat<Axis<0>>(x0, x0, v0), v2: Swish, v3: Slice<11, 13, Axis<0>>, v4: Sub(v3, v3), v5: Relu(v1), v6: Mul(x0, x0), v7: Concat<Axis<0>>(v6, v2, v4),
    }
    graph34: (x0: Shape1<3>, x1: Shape3<3, 5, 6>) -> (v5: Shape1<3>, v4: Shape3<3, 5, 6>) {
        v0: Dense<3, 3>(x0), v1: (BatchNorm<3>, Relu)(x1), v2: Sigmoid, v3: Blend(v2, x0), v4: Conv<3, 3, 3, 3, Same>, v5: Softmax(v0),
    }
    graph35: (x0: Shape3<3, 5, 6>, x1: Shape1<5>) -> (v3: Shape3<3, 5, 6>, v6: Shape3<3, 5, 6>, v8: Shape1<5>, v4: Shape3<3, 5, 6>, v2: Shape1<9>) {
        v0: Conv<3, 1, 1, 1>(x0), v1: Residual<(Dense<5, 3>, Tanh), Dense<5, 3>>(x1), v2: Concat<Axis<0>>(v1, v1, v1), v3: Relu(x0), v4: (BatchNorm<3>, Relu)(x0), v5: Sigmoid(x0), v6: Div(v0, v5), v7: Sigmoid(x1), v8: Residual<(Dense<5, 5>, Tanh), Dense<5, 5>>,
    }
    graph36: (x0: Shape3<3, 5, 6>, x1: Shape3<3, 5, 6>) -> (v0: Shape3<3, 5, 6>, v7: Shape3<4, 5, 6>, v6: Shape1<5>) {
        v0: Conv<3, 3, 3, 3, Same>(x0), v1: Conv<3, 1, 1, 1>(x1), v2: Sigmoid, v3: Div(x1, v2), v4: GlobalAvgPool, v5: Dense<3, 5>, v6: Swish, v7: Concat<Axis<0>>(v3, v1),
    }
    graph37: (x0: Shape1<3>) -> (v7: Shape1<2>) {
        v0: Residual<(Dense<3, 2>, Tanh), Dense<3, 2>>, v1: Residual<(Dense<2, 5>, Tanh), Dense<2, 5>>, v2: Slice<1, 2, Axis<0>>, v3: Mul(v0, v2), v4: Add(v2, v3), v5: Concat<Axis<0>>(v4, v3), v6: Sigmoid, v7: Dense<4, 2>,
    }
    graph38: (x0: Shape2<3, 7>, x1: Shape1<5>, x2: Shape3<3, 5, 6>) -> (v0: Shape2<3, 7>, v11: Shape3<5, 5, 6>, v9: Shape3<5, 5, 6>) {
        v0: Gated<3>(x0), v1: Residual<(Dense<5, 5>, Tanh), Dense<5, 5>>(x1), v2: Conv<3, 1, 1, 1>(x2), v3: Softmax, v4: Mul(v1, v3), v5: Sigmoid(x1), v6: Div(v2, v5), v7: Softmax, v8: Blend(v7, v7), v9: Relu, v10: Excite<5>(v4), v11: Sigmoid,
    }
    graph39: (x0: Shape3<2, 4, 4>) -> (v1: Shape3<15, 4, 4>, v4: Shape3<2, 4, 4>, v2: Shape3<2, 4, 4>, v5: Shape3<2, 4, 2>) {
        v0: Conv<2, 5, 3, 3, Same>, v1: Concat<Axis<0>>(v0, v0, v0), v2: Softmax(x0), v3: Relu(x0), v4: Swish, v5: Slice<2, 4, Axis<2>>(x0),
    }
    graph40: (x0: Shape1<3>, x1: Shape1<3>, x2: Shape3<3, 5, 6>) -> (v8: Shape3<3, 5, 6>, v11: Shape3<3, 5, 6>, v7: Shape3<3, 10, 12>) {
        v0: Residual<(Dense<3, 3>, Tanh), Dense<3, 3>>(x0), v1: Dense<3, 3>(x1), v2: (BatchNorm<3>, Relu)(x2), v3: Conv<3, 3, 3, 3, Same>, v4: Concat<Axis<1>>(v3, x2), v5: (BatchNorm<3>, Relu), v6: Concat<Axis<2>>(v5, v4), v7: Softmax, v8: Sub(v0, v3), v9: Slice<2, 3, Axis<0>>(v1), v10: Dense<1, 3>, v11: Add(x2, v10),
    }
    graph41: (x0: Shape3<2, 4, 4>, x1: Shape3<3, 5, 6>, x2: Shape3<3, 5, 6>) -> (v9: Shape3<3, 5, 6>, v5: Shape1<4>, v11: Shape3<2, 4, 4>, v0: Shape3<2, 4, 4>, v1: Shape3<3, 5, 6>, v7: Shape3<3, 5, 6>) {
        v0: (BatchNorm<2>, Relu)(x0), v1: Excite<3>(x1), v2: Conv<3, 1, 1, 1>(x2), v3: GlobalAvgPool(x0), v4: Concat<Axis<0>>(v3, v3), v5: Identity, v6: Mul(x1, v2), v7: Softmax, v8: (BatchNorm<3>, Relu)(x2), v9: Excite<3>, v10: Swish(x0), v11: Add(v10, v3),
    }
    graph42: (x0: Shape3<3, 5, 6>) -> (v5: Shape3<3, 5, 6>) {
        v0: Conv<3, 1, 1, 1>, v1: Excite<1>, v2: Conv<1, 1, 1, 1>, v3: Excite<1>, v4: Mul(v3, x0), v5: Tanh,
    }
    graph43: (x0: Shape3<2, 4, 4>) -> (v4: Shape3<2, 2, 2>, v6: Shape3<2, 2, 2>) {
        v0: Excite<2>, v1: (Sigmoid, MaxPool<2>)(x0), v2: Blend(v1, v1), v3: Excite<2>, v4: Elu, v5: (Sigmoid, MaxPool<2>)(v0), v6: Add(v5, v2),
    }
    graph44: (x0: Shape1<3>, x1: Shape1<3>, x2: Shape1<5>) -> (v8: Shape1<3>, v1: Shape1<5>, v0: Shape1<2>, v3: Shape1<2>) {
        v0: Dense<3, 2>(x0), v1: Dense<3, 5>(x1), v2: Dense<5, 3>(x2), v3: Dense<3, 2>, v4: Softmax(v2), v5: Sigmoid, v6: Div(v2, v5), v7: Elu, v8: Add(v7, v5),
    }
    graph45: (x0: Shape2<3, 7>, x1: Shape2<3, 7>) -> (v6: Shape2<6, 7>, v2: Shape2<3, 7>) {
        v0: Conv1d<3, 3, 3, Same>(x0), v1: Gated<3>(x1), v2: Gated<3>, v3: Concat<Axis<0>>(v0, x0), v4: Tanh, v5: Sigmoid, v6: Div(v3, v5),
    }
    graph46: (x0: Shape2<3, 7>) -> (v8: Shape1<2>, v0: Shape2<3, 7>, v7: Shape2<2, 7>) {
        v0: Excite<3>, v1: Concat<Axis<0>>(x0, x0), v2: Conv1d<6, 2, 3, Same>, v3: Elu, v4: Blend(v2, v3), v5: GlobalAvgPool, v6: Add(v3, v5), v7: Mul(v6, v4), v8: GlobalAvgPool(v4),
    }
    graph47: (x0: Shape3<3, 5, 6>, x1: Shape2<3, 7>) -> (v5: Shape2<9, 7>, v3: Shape2<3, 7>, v8: Shape3<3, 5, 2>) {
        v0: (BatchNorm<3>, Relu)(x0), v1: Excite<3>(x1), v2: Excite<3>, v3: Gated<3>, v4: Concat<Axis<0>>(v1, v2, x1), v5: Swish, v6: Mul(v0, x0), v7: Add(x0, v6), v8: Slice<4, 6, Axis<2>>,
    }
}
