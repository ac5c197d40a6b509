use shapewise::prelude::*;

fn main() {
    let (matrix, vector) = (Tensor2::<2, 3>::zeros(), Tensor1::<2>::zeros());
    let picture = Tensor3::<3, 32, 32>::zeros();

    matrix.matmul(&matrix); // error
    matrix.matmul(&vector); // error
    matrix.reshape::<Shape1<7>>(); // error
    let _: Tensor2<4, 2> = matrix.reshape(); // error
    matrix.concat(&matrix.transpose()); // error
    matrix.concat(&vector); // error
    Tensor1::<1023>::zeros().concat(&vector); // error
    let _: Tensor1<5> = matrix.flatten(); // error
    picture.flatten(); // error
    picture.convolve(&Tensor4::<8, 1, 3, 3>::zeros()); // error
    picture.convolve(&Tensor4::<8, 3, 33, 3>::zeros()); // error
    picture.convolve_with::<0, 1, _>(&Tensor4::<8, 3, 3, 3>::zeros()); // error
    picture.max_pool::<40, 1>(); // error
    picture.avg_pool::<2, 0>(); // error
    let _ = matrix + matrix.transpose(); // error
    Tensor2::<2, 3>::from_fn(|[index]| index as f32); // error
}
