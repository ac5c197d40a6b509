//! What promises not to allocate, counted by the allocator. That is one for the process, so this is a target of its own.

use shapewise::prelude::*;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;

thread_local! {
    /// How many bytes this thread has asked for.
    static BYTES: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        BYTES.set(BYTES.get() + layout.size());
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn allocated<R>(work: impl FnOnce() -> R) -> usize {
    let before = BYTES.get();
    black_box(work());
    BYTES.get() - before
}

fn on_one_thread(work: impl FnOnce() + Send) {
    #[cfg(feature = "threads")]
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work);
    #[cfg(not(feature = "threads"))]
    work();
}

network! {
    struct Pictures: Shape3<3, 24, 24> -> Shape1<5> {
        Conv<3, 16, 3, 3, Same>, Relu, Residual<Conv<16, 16, 3, 3, Same>>, MaxPool<4>, Flatten, Dropout<10>,
        Dense<576, 5>, Softmax,
    }
}

network! {
    struct Sound: Shape1<1> -> Shape1<1> { Conv1d<1, 4, 3, Causal, Dilation<2>>, BatchNorm<4>, Lstm<4, 32>, Gru<32, 8>, Dense<8, 1> }
}

#[test]
fn the_counter_counts() {
    assert_eq!(allocated(|| vec![0_u8; 100]), 100);
}

#[test]
fn prediction_in_a_workspace_and_streaming_never_allocate() {
    let (pictures, mut workspace, sound) = (Pictures::init(1), Workspace::boxed(), Sound::init(1));
    assert_eq!(allocated(|| pictures.predict_with(&mut workspace, &Tensor::filled(0.5))), 0);
    let stream = || {
        let (mut state, mut outputs) = (State::new(), [Tensor::zeros(); 99]);
        sound.steps(&mut state, &[Tensor::filled(0.5); 99], &mut outputs);
        let y = sound.step(&mut state.clone(), &Tensor::filled(0.5));
        state.reset();
        (outputs, y)
    };
    assert_eq!(allocated(stream), 0);
}

#[test]
fn nor_does_a_prepared_model() {
    let (model, mut workspace) = (Sound::init(1), Workspace::boxed());
    let (mut prepared, mut outputs) = (model.prepare(), [Tensor::zeros(); 99]);
    assert_eq!(allocated(|| prepared.update(&model)), 0);
    assert_eq!(allocated(|| prepared.predict_with(&mut workspace, &Tensor::filled(0.5))), 0);
    assert_eq!(allocated(|| prepared.steps(&mut State::new(), &[Tensor::filled(0.5); 99], &mut outputs)), 0);
}

#[test]
fn attention_streams_past_the_end_of_its_cache_without_allocating() {
    network! {
        struct Writer: Token -> Shape1<4> { Embedding<3, 4>, Positions<3, 4>, TransformerEncoderLayer<4, 2, 5, Causal, Cache<3>> }
    }
    let (model, mut state) = (Writer::init(1), State::new());
    assert_eq!(allocated(|| [0, 1, 2, 1, 0].map(|token| model.step(&mut state, &token))), 0);
}

#[test]
fn predict_allocates_on_its_first_call_at_most() {
    let model = Pictures::init(1);
    model.predict(&Tensor::zeros());
    assert_eq!(allocated(|| model.predict(&Tensor::zeros())), 0);
}

#[test]
fn the_manual_step_never_allocates() {
    let train = || {
        let (mut model, mut tape, mut gradients) = (Model::<Pictures>::new(1), Tape::new(), Gradients::new());
        let pass = model.forward(&mut tape, &Tensor::filled(0.5));
        let (loss, dy) = CrossEntropy.loss_and_gradient(pass.output(), &3);
        let dx = pass.backward(&dy, &mut gradients);
        Adam::new(1e-3).clip_norm(1.0).inline::<Pictures, f32>().step(&mut model, &mut gradients).unwrap();
        RmsProp::new(1e-3).momentum(0.9).inline::<Pictures, f32>().step(&mut model, &mut gradients).unwrap();
        Sgd::new(0.1).step(&mut model, &mut gradients).unwrap();
        (loss, dx)
    };
    let thread = std::thread::Builder::new().stack_size(16 << 20).spawn(move || allocated(train));
    assert_eq!(thread.unwrap().join().unwrap(), 0);
}

#[test]
fn a_training_step_allocates_on_its_first_call_only() {
    on_one_thread(|| {
        let (mut model, inputs) = (Pictures::init(1), vec![Tensor::filled(0.5); 70]);
        for samples in [1, 70] {
            let mut plain = Trainer::new(CrossEntropy, Sgd::new(0.01));
            let mut adam = Trainer::new(CrossEntropy, Adam::new(1e-3)).augment(Augment::new().flip().shift(2));
            let mut steps = |samples: usize| {
                let (inputs, labels) = (&inputs[..samples], &[2; 70][..samples]);
                plain.step(&mut model, inputs, labels).unwrap() + adam.step(&mut model, inputs, labels).unwrap()
            };
            assert!(allocated(|| steps(samples)) > 0);
            assert_eq!(allocated(|| steps(samples) + steps(samples.div_ceil(2))), 0);
        }
    });
}

#[test]
fn a_step_on_sequences_allocates_on_its_first_call_only() {
    on_one_thread(|| {
        let (mut model, mut data) = (Sound::init(1), Sequences::new());
        (1..40).for_each(|steps| data.push_last(vec![Tensor::filled(0.5); steps], Tensor::zeros()).unwrap());
        let mut trainer = Trainer::new(Mse, Adam::new(1e-3)).truncate(16);
        trainer.step_on(&mut model, &data).unwrap();
        assert_eq!(allocated(|| trainer.step_on(&mut model, &data).unwrap()), 0);
    });
}

#[test]
fn a_step_on_a_large_embedding_allocates_on_its_first_call_only() {
    network! { struct Words: Tokens<2> -> Shape2<2, 300> { Embedding<5000, 300> } }
    on_one_thread(|| {
        let (mut model, mut trainer) = (Words::init(1), Trainer::new(CrossEntropy, Sgd::new(0.1)));
        let (different, labels): (Vec<_>, _) = ((0..300).map(|token| [token, 2 * token]).collect(), [[1, 2]; 300]);
        trainer.step(&mut model, &[[0; 2]; 300], &labels).unwrap();
        assert_eq!(allocated(|| trainer.step(&mut model, &different, &labels).unwrap()), 0);
    });
}

#[test]
fn ten_times_the_samples_take_at_most_ten_times_the_memory() {
    on_one_thread(|| {
        let [few, many] = [40, 400].map(|samples| {
            let (mut model, data) = (Pictures::init(1), (vec![Tensor::filled(0.5); samples], vec![2; samples]));
            let mut trainer = Trainer::new(CrossEntropy, Adam::new(1e-3)).progress(false);
            allocated(|| trainer.validate(&data).fit(&mut model, &data).unwrap())
        });
        assert!(many <= 10 * few, "{few} and {many} bytes");
    });
}
