//! Things to look at: training curves, filters and feature maps.

#[cfg(feature = "plot")]
mod curves;
#[cfg(feature = "image")]
mod features;
#[cfg(feature = "image")]
mod sheet;

#[cfg(feature = "image")]
pub use sheet::save_sheet;
