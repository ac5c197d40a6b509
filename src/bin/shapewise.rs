//! The `shapewise` command.

use clap::Parser;
use shapewise::onnx::Import;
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
    },
    /// List the tensors and metadata of a safetensors file
    Inspect {
        /// The .safetensors file
        file: PathBuf,
    },
}

/// What the command prints.
fn run(command: Command) -> Result<String, Error> {
    match command {
        Command::Import { model, name, out, force } => {
            let import = Import::open(model, &name)?;
            let [source, weights] = if force { import.overwrite(out) } else { import.write(out) }?;
            Ok(format!("wrote {} and {}\n", source.display(), weights.display()))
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
