//! The `shapewise` command.

use clap::Parser;
use shapewise::onnx::Options;
use shapewise::{Error, Weights};
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Imports ONNX models as typed networks, and shows what model files hold.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Write an ONNX model as a `network!` declaration and its weights
    Import {
        /// The .onnx file
        model: PathBuf,
        /// The network's type; `MyNet` is written to my_net.rs and my_net.safetensors
        #[arg(long, default_value = "Net")]
        name: String,
        /// The folder to write to; it is made if need be
        #[arg(long, value_name = "DIR", default_value = ".")]
        out: PathBuf,
        /// Replace files that exist
        #[arg(long)]
        force: bool,
        /// Import only this tensor, which may be an inner one; may be repeated
        #[arg(long, value_name = "NAME")]
        output: Vec<String>,
        /// Fix the dynamic axes of an input, as in `image=1x3x64x64`; may be repeated
        #[arg(long, value_name = "NAME=SIZES", value_parser = shape)]
        shape: Vec<(String, Vec<usize>)>,
        /// Make an input of one number a constant, as in `rate=16000`; may be repeated
        #[arg(long, value_name = "NAME=NUMBER", value_parser = constant)]
        set: Vec<(String, f64)>,
        /// Make a causal network of fixed length one that takes a time step
        #[arg(long)]
        stream: bool,
    },
    /// List the tensors and metadata of a safetensors file
    Inspect {
        /// The .safetensors file
        file: PathBuf,
    },
}

fn shape(text: &str) -> Result<(String, Vec<usize>), &'static str> {
    let parts = text.rsplit_once('=');
    let parsed = parts.and_then(|(name, sizes)| {
        Some((name.into(), sizes.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?))
    });
    parsed.ok_or("write an input's name and its sizes, as in `image=1x3x64x64`")
}

fn constant(text: &str) -> Result<(String, f64), &'static str> {
    let parsed = text.rsplit_once('=').and_then(|(name, number)| Some((name.into(), number.parse().ok()?)));
    parsed.ok_or("write an input's name and a number, as in `rate=16000`")
}

/// What the command prints.
fn run(command: Command) -> Result<String, Error> {
    match command {
        Command::Import { model, name, out, force, output, shape, set, stream } => {
            let options = output.into_iter().fold(Options::new(), Options::output);
            let options = shape.into_iter().fold(options, |options, (input, sizes)| options.shape(input, &sizes));
            let options = set.into_iter().fold(options, |options, (input, value)| options.set(input, value));
            let import = if stream { options.stream() } else { options }.open(model, &name)?;
            let [source, weights] = if force { import.overwrite(out) } else { import.write(out) }?;
            let notes: String = import.notes().iter().map(|note| format!("note: {note}\n")).collect();
            Ok(format!("{notes}wrote {} and {}\n", source.display(), weights.display()))
        }
        Command::Inspect { file } => Ok(Weights::open(file)?.to_string()),
    }
}

fn main() -> ExitCode {
    match run(Command::parse()).and_then(|text| Ok(io::stdout().write_all(text.as_bytes())?)) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has seen enough.
        Err(Error::Io(cause)) if cause.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
