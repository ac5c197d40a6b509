#!/usr/bin/env bash
# What shapewise costs a user's build, for a program that trains lenet.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "$root/target/user/src"
cd "$root/target/user"
cp "$root/Cargo.lock" .
cat > Cargo.toml << 'END'
[package]
name = "user"
edition = "2024"

[features]
default = ["shapewise/threads"]

[dependencies]
shapewise = { path = "../..", default-features = false }

[profile.dev]
package.shapewise = { opt-level = 3, overflow-checks = false, debug = false }

[workspace]
END
cat > src/main.rs << 'END'
use shapewise::prelude::*;

network! {
    struct Lenet: Shape3<1, 28, 28> -> Shape1<10> {
        Conv<1, 6, 5, 5>, Relu, MaxPool<2>, Conv<6, 16, 5, 5>, Relu, MaxPool<2>, Flatten,
        Dense<256, 120>, Relu, Dense<120, 84>, Relu, Dense<84, 10>,
    }
}

fn main() -> Result<(), shapewise::Error> {
    let sample = |n: usize| (Tensor3::from_fn(|[_, row, column]| ((n + row * column) % 11) as f32 / 11.0), n % 10);
    let (mut model, data) = (Lenet::init(1), (0..2048).map(sample).collect::<Vec<_>>());
    let start = std::time::Instant::now();
    Trainer::new(CrossEntropy, Adam::new(1e-3)).batch(64).epochs(10).fit(&mut model, &data)?;
    println!("trains in {:.2?}", start.elapsed());
    model.save("target/lenet.safetensors")
}
END

rm -rf target/bare
TIMEFORMAT='clean release build without default features: %R s, of which CPU %U s user and %S s system'
# The `bench` profile is the default one for a release, which this repository changes.
time cargo build --quiet --profile bench --package shapewise --no-default-features --manifest-path "$root/Cargo.toml" --target-dir target/bare
for profile in release dev; do
    cargo build --quiet --profile $profile
    touch src/main.rs
    TIMEFORMAT="$profile: rebuilds in %R s"
    time cargo build --quiet --profile $profile
    RAYON_NUM_THREADS=1 cargo run --quiet --profile $profile
done
