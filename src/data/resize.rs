//! Scaling and cropping as Pillow and torchvision do. Pictures are grey or colour bytes, and sizes `[width, height]`.

use alloc::vec::Vec;
use fast_image_resize::images::TypedImage;
use fast_image_resize::pixels::{U8, U8x3};
use fast_image_resize::{FilterType, PixelTrait, ResizeAlg, ResizeOptions, Resizer};
use image::{DynamicImage, ImageBuffer, Pixel, imageops};

/// The whole picture at another size.
pub(super) fn stretch(image: DynamicImage, [width, height]: [u32; 2]) -> DynamicImage {
    let whole = |side: u32, len: u32| Span { start: 0.0, source_len: side.into(), len, border: 0, total: len };
    let (across, down) = (whole(image.width(), width), whole(image.height(), height));
    resample(image, across, down)
}

/// The largest middle part of the picture that has the proportions of a size.
pub(super) fn crop_to_proportions(image: &DynamicImage, [width, height]: [u32; 2]) -> DynamicImage {
    let longest = |side: u32, across: u32, ratio: f64| ((f64::from(across) * ratio).round() as u32).clamp(1, side);
    let columns = longest(image.width(), image.height(), f64::from(width) / f64::from(height));
    let rows = longest(image.height(), image.width(), f64::from(height) / f64::from(width));
    image.crop_imm((image.width() - columns) / 2, (image.height() - rows) / 2, columns, rows)
}

/// `Resize(shorter_side)` and `CenterCrop`. Only what the crop keeps is scaled, so a thin strip takes little memory.
pub(super) fn resize_and_crop(image: DynamicImage, shorter_side: u32, [width, height]: [u32; 2]) -> DynamicImage {
    let shorter = image.width().min(image.height());
    let middle = |side: u32, total: u32| {
        // torchvision rounds the longer side down, and the margin to the even number.
        let resized = (u64::from(side) * u64::from(shorter_side) / u64::from(shorter)) as f64;
        let len = resized.min(total.into());
        let margin = ((resized - len) / 2.0).round_ties_even();
        let in_source = |pixels: f64| pixels * f64::from(side) / resized;
        Span {
            start: in_source(margin),
            source_len: in_source(len),
            len: len as u32,
            border: (total - len as u32) / 2,
            total,
        }
    };
    let (across, down) = (middle(image.width(), width), middle(image.height(), height));
    resample(image, across, down)
}

/// Along one axis: the `source_len` pixels from `start` become `len` pixels, after a black `border`, of a `total`.
#[derive(Clone, Copy)]
struct Span {
    start: f64,
    source_len: f64,
    len: u32,
    border: u32,
    total: u32,
}

fn resample(image: DynamicImage, across: Span, down: Span) -> DynamicImage {
    match image {
        DynamicImage::ImageLuma8(grey) => bilinear::<_, U8>(grey, across, down).into(),
        DynamicImage::ImageRgb8(colour) => bilinear::<_, U8x3>(colour, across, down).into(),
        _ => unreachable!("the picture was flattened"),
    }
}

/// Scales as Pillow's `BILINEAR` does. `Same` is the resizer's name for the pixel type `P`.
fn bilinear<P: Pixel<Subpixel = u8>, Same: PixelTrait>(
    mut image: ImageBuffer<P, Vec<u8>>,
    across: Span,
    down: Span,
) -> ImageBuffer<P, Vec<u8>> {
    let mut resized: ImageBuffer<P, Vec<u8>> = ImageBuffer::new(across.len, down.len);
    // This is the type of the resizer's own buffer. With any other, its large kernels would be compiled twice.
    let from =
        TypedImage::<Same>::from_buffer(image.width(), image.height(), &mut image).expect("the sizes are the buffer's");
    let mut to = TypedImage::from_buffer(across.len, down.len, &mut resized).expect("the sizes are the buffer's");
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Bilinear));
    let options = options.crop(across.start, down.start, across.source_len, down.source_len);
    Resizer::new().resize_typed(&from, &mut to, &options).expect("the spans lie within the picture");
    if resized.dimensions() == (across.total, down.total) {
        return resized;
    }
    let mut framed = ImageBuffer::new(across.total, down.total);
    imageops::replace(&mut framed, &resized, across.border.into(), down.border.into());
    framed
}
