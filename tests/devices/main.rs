//! What devices rely on: raw parameters, models as constants, and seeds. `.ci/devices` runs on the devices themselves.

mod promises;
mod promises_with_heap;
mod raw;
mod released;
mod seeds;
mod tour;

#[test]
fn every_layer_loss_and_optimiser_gives_the_numbers_that_devices_are_held_to() {
    let (name, difference) = tour::largest_difference();
    assert!(difference <= tour::TOLERANCE, "{name} is {difference} away from tour.bin");
}

#[test]
#[ignore = "overwrites tour.bin: cargo test --test devices -- --ignored record_the_tour"]
fn record_the_tour() -> std::io::Result<()> {
    let mut bytes = Vec::new();
    tour::run(&mut |_, value| bytes.extend(value.to_le_bytes()));
    std::fs::write("devices/tour.bin", bytes)
}
