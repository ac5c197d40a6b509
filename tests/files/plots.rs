//! Curves, filters and feature maps.

use crate::{assert_close, refused, scratch};
use shapewise::{History, nalgebra::Matrix2, prelude::*};

fn history(epochs: usize) -> History {
    let data = [(Tensor1::from([1.0]), 0), (Tensor1::from([-1.0]), 1)];
    let mut trainer = Trainer::new(CrossEntropy, Adam::new(0.1)).epochs(epochs);
    trainer.validate(&data).fit(&mut Mlp::<1, 2>::new().init(1), &data).unwrap()
}

#[test]
fn a_title_stays_text() {
    let svg = history(3).curves("<b>& or \"</text>\u{1}").unwrap();
    assert!(svg.contains(r"&lt;b&gt;&amp; or &quot;&lt;/text&gt;\u{1}") && !svg.contains("<b>"), "{svg}");
}

#[test]
fn only_what_was_measured_is_drawn() {
    let mut history = history(7);
    let svg = history.curves("").unwrap();
    assert_eq!((svg.matches("<circle").count(), svg.matches("validation").count()), (4 * 7, 2));
    for epoch in &mut history.epochs {
        (epoch.accuracy, epoch.validation_accuracy, epoch.validation_loss) = (None, None, Some(f64::NAN));
    }
    let svg = history.curves("").unwrap();
    assert!(svg.matches("<circle").count() == 7 && !svg.contains("accuracy") && !svg.contains("validation"));
    refused(History::default().curves(""), &["no epoch"]);
}

#[test]
fn any_losses_can_be_drawn() {
    for losses in [&[0.5][..], &[0.0, 0.0], &[1e-30, 1e-31], &[3e38, 0.1], &[-2.0, -2.0], &[1e300, 1.0]] {
        let mut history = history(losses.len());
        history
            .epochs
            .iter_mut()
            .zip(losses)
            .for_each(|(epoch, &loss)| (epoch.loss, epoch.validation_loss) = (loss, None));
        let svg = history.curves("").unwrap();
        assert!(svg.contains("loss") && !svg.contains("NaN") && svg.len() < 30_000);
    }
}

network! {
    struct Net: Shape3<2, 7, 7> -> Shape1<2> {
        first: Conv<2, 3, 2, 2>, Relu, MaxPool<2>, second: Conv<3, 4, 2, 2>, Tanh, Flatten, head: Dense<16, 2>,
    }
}

fn input() -> Tensor3<2, 7, 7> {
    Tensor::try_from(&(0..98).map(|index| (index as f32).sin()).collect::<Vec<_>>()[..]).unwrap()
}

#[test]
fn feature_maps_are_what_a_shorter_network_predicts() {
    network! { struct Two: Shape3<2, 7, 7> -> Shape3<3, 6, 6> { first: Conv<2, 3, 2, 2>, Relu } }
    network! {
        struct Four: Shape3<2, 7, 7> -> Shape3<4, 2, 2> { first: Conv<2, 3, 2, 2>, Relu, MaxPool<2>, second: Conv<3, 4, 2, 2> }
    }
    let (model, mut two, mut four) = (Net::init(1), Two::init(2), Four::init(2));
    two.load_partial(&model.to_weights()).unwrap();
    four.load_partial(&model.to_weights()).unwrap();
    assert_eq!(*model.feature_maps::<0>(&input()), input());
    assert_close(model.feature_maps::<2>(&input()).as_slice(), two.predict(&input()).as_slice(), 1e-6);
    assert_close(model.feature_maps::<4>(&input()).as_slice(), four.predict(&input()).as_slice(), 1e-6);
    assert_close(model.feature_maps::<7>(&input()).as_slice(), model.predict(&input()).as_slice(), 1e-6);
}

/// The grey in the middle of each cell of a saved sheet.
fn cells(path: &std::path::Path, [rows, columns]: [u32; 2]) -> Vec<Vec<u8>> {
    let sheet = image::open(path).unwrap().into_luma8();
    let middle = |cell: u32, cells: u32, side: u32| (2 * cell + 1) * side / (2 * cells);
    let cell = |row, column| sheet[(middle(column, columns, sheet.width()), middle(row, rows, sheet.height()))][0];
    (0..rows).map(|row| (0..columns).map(|column| cell(row, column)).collect()).collect()
}

#[test]
fn filters_and_maps_are_laid_out_as_documented() {
    let (mut model, folder) = (Net::init(1), scratch());
    let path = folder.path().join("sheet.png");
    model.update_parameters(|value| *value = 0.0);
    model.layer_mut(Net::first).set_kernel(2, 1, &Matrix2::new(2.0, -2.0, 1.0, 0.0));
    model.save_filters(Net::first, &path).unwrap();
    assert_eq!(cells(&path, [6, 4])[3..], [[128; 4], [128, 128, 255, 0], [128, 128, 191, 128]]);
    refused(model.save_filters(Net::head, &path), &["only a convolution"]);

    let mut x = Tensor3::zeros();
    (x[1][0][6], x[1][6][0]) = (4.0, 1.0);
    model.save_feature_maps::<0>(&x, &path).unwrap();
    let cells = cells(&path, [7, 14]);
    assert_eq!([cells[0][6], cells[0][13], cells[6][7], cells[3][10]], [0, 255, 64, 0]);
}

#[test]
fn a_sheet_of_pictures_is_filled_by_rows_and_clipped() {
    let (pictures, folder) = ([-1.0, 0.25, 0.5, 1.0, 7.0, 0.0].map(Tensor3::<3, 2, 2>::filled), scratch());
    let path = folder.path().join("sheet.png");
    shapewise::save_sheet(&pictures, 3, &path).unwrap();
    assert_eq!(cells(&path, [2, 3]), [[0, 64, 128], [255, 255, 0]]);
    refused(shapewise::save_sheet(&pictures, 0, &path), &["one column"]);
    refused(shapewise::save_sheet(&pictures[..0], 3, &path), &["one picture"]);
}
