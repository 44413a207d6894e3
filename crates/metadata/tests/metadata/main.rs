//! The crate through its public interface.

mod access;
mod address;
mod altering;
mod describing;
mod encoding;
mod history;
mod image;
mod resolving;
mod routes;

use carril_metadata::settings::Startup;
use carril_metadata::{Image, Overrides, Record};

fn overrides(pairs: &[(&str, &str)]) -> Overrides {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

fn startup(pairs: &[(&str, &str)]) -> Startup {
    Startup::new(overrides(pairs)).unwrap()
}

fn image_of(records: impl IntoIterator<Item = Record>) -> Image {
    let mut image = Image::default();
    records.into_iter().for_each(|record| image.apply(record));
    image
}
