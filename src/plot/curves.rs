//! Drawing a history's loss and accuracy.

use crate::error::{at_path, plain};
use crate::{Epoch, Error, History};
use alloc::{format, string::String, vec::Vec};
use plotters::{coord::Shift, prelude::*};
use std::path::Path;

type Failure = DrawingAreaErrorKind<std::io::Error>;

/// A measure of the training set and of the validation set, as points of epoch and value.
type Curves = [Vec<(usize, f64)>; 2];

/// The name and colour of each of the curves. Blue and orange stay apart for colour-blind readers.
const STYLES: [(&str, RGBColor); 2] = [("training", RGBColor(0, 114, 178)), ("validation", RGBColor(230, 140, 0))];

impl History {
    /// An SVG picture of the loss by epoch, and beside it the accuracy if there is one.
    ///
    /// ```
    /// use shapewise::prelude::*;
    ///
    /// let data = [(Tensor1::from([1.0]), 0), (Tensor1::from([-1.0]), 1)];
    /// let history = Trainer::new(CrossEntropy, Adam::new(0.1)).epochs(9).fit(&mut Mlp::<1, 2>::new().init(1), &data)?;
    /// assert!(history.curves("Left or right")?.starts_with("<svg"));
    /// # Ok::<(), shapewise::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no epoch ran.
    pub fn curves(&self, title: &str) -> Result<String, Error> {
        let loss = self.measure(|epoch| [Some(epoch.loss), epoch.validation_loss], 1.0);
        let accuracy = self.measure(|epoch| [epoch.accuracy, epoch.validation_accuracy], 100.0);
        let mut panels = Vec::from([("loss", loss), ("accuracy (%)", accuracy)]);
        panels.retain(|(_, curves)| curves.iter().any(|curve| !curve.is_empty()));
        if panels.is_empty() {
            return Err(Error::Invalid("there is no epoch to draw"));
        }
        let mut svg = String::new();
        draw(&mut svg, &plain(title), &panels).map_err(Error::content)?;
        Ok(svg)
    }

    /// Saves the [`curves`](Self::curves) as an SVG file.
    ///
    /// # Errors
    /// If no epoch ran, or the file cannot be written.
    pub fn save_curves(&self, title: &str, path: impl AsRef<Path>) -> Result<(), Error> {
        crate::file::replace(&path, at_path(&path, |_| self.curves(title))?.as_bytes())
    }

    fn measure(&self, values: impl Fn(&Epoch) -> [Option<f64>; 2], scale: f64) -> Curves {
        [0, 1].map(|set| {
            let points = self.epochs.iter().filter_map(|epoch| Some((epoch.number, scale * values(epoch)[set]?)));
            // Beyond the range of f32, working out the axes would overflow.
            points.filter(|&(_, value)| (value as f32).is_finite()).collect()
        })
    }
}

fn draw(svg: &mut String, title: &str, panels: &[(&str, Curves)]) -> Result<(), Failure> {
    let page = SVGBackend::with_string(svg, (480 * panels.len() as u32, 400)).into_drawing_area();
    page.fill(&WHITE)?;
    let areas = page.margin(8, 0, 0, 0).titled(title, ("sans-serif", 22))?.split_evenly((1, panels.len()));
    areas.iter().zip(panels).try_for_each(|(area, (name, curves))| draw_panel(area, name, curves))?;
    page.present()
}

fn draw_panel(area: &DrawingArea<SVGBackend, Shift>, name: &str, curves: &Curves) -> Result<(), Failure> {
    let points = || curves.iter().flatten();
    let (first, last) = points().fold((usize::MAX, 0), |(first, last), &(at, _)| (first.min(at), last.max(at)));
    let (low, high) = points().fold((f64::MAX, f64::MIN), |(low, high), &(_, y)| (low.min(y), high.max(y)));
    let room = (0.05 * (high - low)).max(1e-3 * high.abs()).max(1e-12);
    let mut chart = ChartBuilder::on(area)
        .margin(14)
        .x_label_area_size(44)
        .y_label_area_size(68)
        .build_cartesian_2d(first - 1..last, low - room..high + room)?;
    let decimals = (1.0 - (high - low + 2.0 * room).log10()).ceil().max(0.0) as usize;
    let label = |value: &f64| {
        if decimals > 5 || value.abs() >= 1e6 { format!("{value:.2e}") } else { format!("{value:.decimals$}") }
    };
    chart
        .configure_mesh()
        .max_light_lines(1)
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style(("sans-serif", 15))
        .x_desc("epoch")
        .y_desc(name)
        .y_label_formatter(&label)
        .draw()?;
    for (curve, (set, colour)) in curves.iter().zip(STYLES).filter(|(curve, _)| !curve.is_empty()) {
        let (line, dot) = (colour.filled().stroke_width(2), if curve.len() <= 50 { 2 } else { 0 });
        let series = chart.draw_series(LineSeries::new(curve.iter().copied(), line).point_size(dot))?;
        series.label(set).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], line));
    }
    // The legend takes the corner that the curves move away from.
    let rises = curves.iter().any(|curve| curve.first().map(|start| start.1) < curve.last().map(|end| end.1));
    let corner =
        if rises && name != "loss" { SeriesLabelPosition::LowerRight } else { SeriesLabelPosition::UpperRight };
    chart
        .configure_series_labels()
        .position(corner)
        .label_font(("sans-serif", 15))
        .background_style(WHITE.mix(0.8))
        .draw()
}
