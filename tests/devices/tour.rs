//! Runs every layer, loss and optimiser with no heap and compares the numbers with a desktop's, in `tour.bin`.
//!
//! The firmware and the browser compile this file too. It shows that targets agree; `tests/numeric` shows that they are
//! right. After a change that is meant, make the file again with the ignored test in `main.rs`.

use shapewise::TensorShape;
use shapewise::prelude::*;

/// The largest difference allowed: absolute up to 1, and relative above it.
pub const TOLERANCE: f32 = 1e-5;

/// Takes each number, with the name of what made it.
type Report<'a> = &'a mut dyn FnMut(&'static str, f32);

network! {
    struct Activations: Shape1<5> -> Shape1<5> {
        Residual<Sigmoid>, Residual<Elu>, Residual<Relu6>, Residual<LeakyRelu>, Tanh, Dense<5, 5>, Residual<Relu>,
        Residual<Swish>, Residual<Gelu>, Residual<GeluTanh>, Residual<HardSigmoid>, HardSwish, LogSoftmax,
    }
}

network! {
    struct Pictures: Shape3<2, 12, 12> -> Shape1<3> {
        Standardize<2>, Conv<2, 6, 3, 3, Same, NoBias>, BatchNorm<6>, MaxPool<2>,
        Residual<Conv<6, 6, 3, 3, Pad<2>, Dilation<2>, Groups<6>>>, AvgPool<2, Stride<1>, Pad<1>, ExcludePad>,
        Conv<6, 4, 2, 2, Stride<1, 2>, Groups<2>>, MaxPool2d<2, 1>, AvgPool2d<1, 2, CeilMode>,
        GlobalAvgPool, Dense<4, 3>, Softmax,
    }
}

network! {
    struct Signals: Shape1<32> -> Shape1<3> {
        Reshape<Shape2<16, 2>>, ChannelsFirst, Conv1d<2, 5, 3, Causal>, MaxPool1d<2>, AvgPool1d<2>, ChannelsLast,
        Flatten, Identity, LayerNorm<20>, Dropout<25>, Dense<20, 3>,
    }
}

network! {
    struct Streams: Shape1<2> -> Shape1<2> { Conv1d<2, 5, 3, Causal, Dilation<2>>, Rnn<5, 6>, Gru<6, 5>, Lstm<5, 2> }
}

network! { struct Excite<const C: usize>(x) { GlobalAvgPool, Dense<C, C>, gate: Sigmoid, Mul(x, gate) } }
network! {
    struct Branches: (x: Shape3<2, 4, 5>) -> Shape3<3, 2, 5> {
        conv: Conv<2, 3, 3, 3, Same>, both: Concat(conv, x), Excite<5>, top: Slice<0, 2, Axis<1>>,
        bottom: Slice<2, 4, Axis<1>>(both), positive: Sigmoid, ratio: Div(top, positive), difference: Sub(ratio, bottom),
        Add(difference, top, positive), Slice<1, 4>,
    }
}

network! {
    struct Functions: Shape2<4, 6> -> Shape2<4, 6> {
        GroupNorm<2, 4>, PRelu<4>, InstanceNorm<4, Affine>, Selu, RmsNorm<6>, Mish, Clamp<-2, 3>, Abs, Softplus, Sqrt, Log, Exp,
        Softmax<Axis<1>>,
    }

    struct Decoders: Shape3<4, 2, 2> -> Shape1<3> {
        ReflectionPad<1, 0, 0, 0>, ChannelShuffle<2>, PixelShuffle<2>, ConvTranspose<1, 2, 3, 2, Stride<1, 2>, Same>, PixelUnshuffle<2>,
        Conv<8, 2, 1, 1>, Upsample<2, Bilinear>, ReplicationPad<0, 1>, ZeroPad<1, 0>, Conv<2, 1, 3, 3, STRIDE2>, Upsample<2>,
        Reshape<Shape2<2, 24>>, ReflectionPad1d<1>, ReplicationPad1d<1>, ZeroPad1d<1>, ConvTranspose1d<2, 3, 2>, GlobalMaxPool,
    }

    struct Frames: Shape2<1, 8> -> Shape1<3> { Conv1d<1, 2, 5, Causal, Streaming, Stride<4>>, ChannelsLast, Gru<2, 3, Streaming>, LastStep }

    struct Sequence: Shape2<3, 2> -> Shape2<3, 3> {
        both_ways: Lstm<2, 2, Bidirectional>, shift: Learned<Shape2<1, 4>>(), zeros: Constant<Shape2<3, 1>>(),
        x: Add(both_ways, shift, zeros), y: MultiheadAttention<4, 2>, MatMul<TransposeB>(x, y),
    }

    struct Writer: Token -> Shape1<4> { Embedding<5, 4>, Positions<3, 4>, TransformerEncoderLayer<4, 2, 5, Causal, Cache<3>> }
    struct Tagger: Tokens<3> -> Shape2<3, 4> { Embedding<5, 4>, LogSoftmax<Axis<1>> }
}

network! { struct Learner: Shape1<3> -> Shape1<2> { Dense<3, 5>, Tanh, Dense<5, 2> } }

/// Numbers from -1 to 1 that are the same on every target.
fn pattern<S: TensorShape, T: Real>(phase: usize) -> Tensor<S, T> {
    let mut tensor = Tensor::zeros();
    for (index, value) in tensor.as_mut_slice().iter_mut().enumerate() {
        *value = T::count((index * index * 7 + index * 61 + phase * 37) % 257) / T::count(128) - T::ONE;
    }
    tensor
}

/// What is furthest from the desktop's numbers, and how far. NaN is furthest of all.
pub fn largest_difference() -> (&'static str, f32) {
    let mut recorded = include_bytes!("tour.bin").as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
    let mut largest = ("nothing", 0_f32);
    run(&mut |name, value| {
        let desktop = recorded.next().expect("the desktop made as many numbers");
        let difference = ((value - desktop) / desktop.abs().max(1.0)).abs();
        if difference.total_cmp(&largest.1).is_gt() {
            largest = (name, difference);
        }
    });
    assert!(recorded.next().is_none());
    largest
}

/// Reports the same names in the same order on every target.
pub fn run(report: Report) {
    layers::<Activations, f32>("activations", report);
    layers::<Pictures, f32>("pictures", report);
    layers::<Signals, f32>("signals", report);
    layers::<Streams, f32>("streams", report);
    layers::<Branches, f32>("branches", report);
    layers::<Functions, f32>("functions", report);
    layers::<Decoders, f32>("decoders", report);
    layers::<Frames, f32>("frames", report);
    layers::<Sequence, f32>("sequence", report);
    layers::<Learner, f64>("f64", report);
    tokens(report);

    macro_rules! learn {
        ($loss:expr, $target:expr, $optimizer:expr) => {{
            let mut optimizer = $optimizer;
            let step = &mut |model: &mut _, gradients: &mut _| optimizer.step(model, gradients).unwrap();
            learn(stringify!($loss, $optimizer), &$loss, &$target, step, report);
        }};
    }
    let odds = Tensor1::from([0.25, 0.75]);
    learn!(Mse, odds, Sgd::new(0.1));
    learn!(Mae, odds, Sgd::new(0.01).momentum(0.5).inline::<Learner, f32>());
    learn!(Huber::new(0.3), odds, Sgd::new(0.05).nesterov(0.5).l1(1e-3).l2(1e-3).inline::<Learner, f32>());
    learn!(CrossEntropy, 1, Adam::new(0.01).inline::<Learner, f32>());
    learn!(CrossEntropy, odds, AdamW::new(0.01).cosine_decay(8).inline::<Learner, f32>());
    learn!(CrossEntropy.weighted([1.0, 3.0]), 1, Sgd::new(0.1).clip_norm(0.1));
    learn!(BinaryCrossEntropy, odds, Sgd::new(0.1).schedule(|step| 0.1 / (step + 1) as f64));
}

/// Predicts, streams, runs backward, and predicts again after a step of training.
#[inline(never)]
fn layers<N: Network, T: Real>(name: &'static str, report: Report) {
    let mut show = |values: &[T]| values.iter().for_each(|value| report(name, value.as_f64() as f32));
    let (mut model, mut state) = (Model::<N, T>::new(1), State::new());
    for round in 0..2 {
        show(model.predict(&pattern(round)).as_slice());
        show(Prepared::new(&model).predict(&pattern(round)).as_slice());
        for time in 0..6 {
            show(model.step(&mut state, &pattern(time)).as_slice());
        }
        let (mut tape, mut gradients) = (Tape::new(), Gradients::new());
        let dy = pattern::<N::Output, T>(9);
        show(model.forward(&mut tape, &pattern(round)).backward(&dy, &mut gradients).as_slice());
        gradients.visit(|gradient| show(&[gradient]));
        Sgd::new(0.01).step(&mut model, &mut gradients).unwrap();
    }
}

/// Streams tokens through a cache until it is full, and learns a class for each token.
#[inline(never)]
fn tokens(report: Report) {
    let (writer, mut state) = (Model::<Writer>::new(1), State::new());
    for token in [4, 0, 2, 2, 1] {
        writer.step(&mut state, &token).iter().for_each(|&value| report("writer", value));
    }

    let (mut tagger, mut tape, mut gradients) = (Model::<Tagger>::new(1), Tape::new(), Gradients::new());
    let mut optimizer = RmsProp::new(0.01).momentum(0.5).centered().inline::<Tagger, f32>();
    for _ in 0..3 {
        let pass = tagger.forward(&mut tape, &[3, 0, 3]);
        let (loss, dy) = CrossEntropy.ignore(9).label_smoothing(0.1).loss_and_gradient(pass.output(), &[1_u32, 9, 3]);
        pass.accumulate(&dy, &mut gradients);
        optimizer.step(&mut tagger, &mut gradients).unwrap();
        report("tagger", loss);
    }
}

/// Takes five steps on one sample. The loss must fall.
fn learn<Y>(
    name: &'static str,
    loss: &impl Loss<Shape1<2>, Y>,
    target: &Y,
    step: &mut dyn FnMut(&mut Model<Learner>, &mut Gradients<Learner>),
    report: Report,
) {
    let (mut model, mut tape, mut gradients) = (Model::<Learner>::new(2), Tape::new(), Gradients::new());
    let losses = [(); 5].map(|()| {
        let pass = model.forward(&mut tape, &pattern(1));
        let (value, dy) = loss.loss_and_gradient(pass.output(), target);
        pass.accumulate(&dy, &mut gradients);
        step(&mut model, &mut gradients);
        report(name, value);
        value
    });
    assert!(losses[4] < losses[0], "{name}: the loss did not fall");
    model.visit_parameters(|value| report(name, value));
}
