use shapewise::prelude::*;

network! { struct Tagger: Tokens<5> -> Shape2<5, 7> { Embedding<11, 7> } }
network! { struct Pair: Shape1<4> -> Shape1<2> { Dense<4, 2> } }

fn main() {
    let (mut tagger, text) = (Tagger::init(1), [[0; 5]]);
    Trainer::new(CrossEntropy, Sgd::new(0.1)).step(&mut tagger, &text, &[[0_usize; 7]]); // error
    Trainer::new(CrossEntropy, Sgd::new(0.1)).step(&mut tagger, &text, &[0_usize]); // error
    Trainer::new(Mse, Sgd::new(0.1)).step(&mut Pair::init(1), &[Tensor1::zeros()], &[1.0_f32]); // error
}
