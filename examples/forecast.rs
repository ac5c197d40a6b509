//! An LSTM learns to forecast next year's sunspot number, and then streams through years that it has not seen.
//!
//! `cargo run --release --example forecast`. The data's source is in `data/sunspots.md`.

use shapewise::prelude::*;

network! {
    struct Forecaster: Shape1<1> -> Shape1<1> { Lstm<1, 16>, Dense<16, 1> }
}

/// The first year that training does not see.
const FIRST_UNSEEN: u32 = 1950;
/// The network works in hundreds of sunspots, which keeps its numbers near 1.
const UNIT: f32 = 100.0;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut years, mut series) = (Vec::<u32>::new(), Vec::new());
    for line in include_str!("data/sunspots.csv").lines().skip(1) {
        let (year, count) = line.split_once(',').ok_or("a line of sunspots.csv has no comma")?;
        years.push(year.parse()?);
        series.push(Tensor1::from([count.parse::<f32>()? / UNIT]));
    }
    let seen = years.partition_point(|&year| year < FIRST_UNSEEN);

    // Each run of 33 years is a sequence, and the target at each step is the year after.
    let mut runs = Sequences::new();
    for run in series[..seen].windows(33) {
        runs.push(&run[..32], &run[1..])?;
    }
    let mut model = Forecaster::init(1);
    let history = Trainer::new(Mse, Adam::new(1e-2).clip_norm(1.0)).batch(16).epochs(15).fit(&mut model, &runs)?;
    history.epochs.iter().skip(4).step_by(5).for_each(|epoch| println!("{epoch}"));

    // One call a year. The state carries what the network remembers of all the years before.
    let (mut state, mut squares, mut squares_of_repeating) = (State::new(), 0.0, 0.0);
    println!("\nyear  forecast  actual");
    for next in 1..series.len() {
        let forecast = model.step(&mut state, &series[next - 1]);
        let [forecast, last, actual] = [forecast, series[next - 1], series[next]].map(|value| UNIT * value[0]);
        if next >= seen {
            squares += (forecast - actual).powi(2);
            squares_of_repeating += (last - actual).powi(2);
        }
        if next + 12 >= series.len() {
            println!("{}  {forecast:8.1}  {actual:6.1}", years[next]);
        }
    }

    let [error, repeating] =
        [squares, squares_of_repeating].map(|sum: f32| (sum / (series.len() - seen) as f32).sqrt());
    println!("\nroot mean square error since {FIRST_UNSEEN}: {error:.1}; repeating the last value: {repeating:.1}");
    assert!(error < repeating, "the forecast is no better than repeating the last value");
    Ok(())
}
