//! Turns the quorum's committed entries into metadata images.

use std::sync::Arc;

use carril_metadata::{Change, Image};
use carril_quorum::{Machine, MachineError};

use crate::latest::Latest;

pub(crate) struct ImageMachine(pub Arc<Latest<Image>>);

impl Machine for ImageMachine {
    fn apply(&mut self, entry: &[u8]) -> Result<bool, MachineError> {
        let mut image = Image::clone(&self.0.get());
        let is_accepted = image.commit(Change::decode(entry)?);
        if is_accepted {
            self.0.set(image);
        }
        Ok(is_accepted)
    }

    fn snapshot(&self) -> Vec<u8> {
        self.0.get().encode()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), MachineError> {
        self.0.set(Image::decode(snapshot)?);
        Ok(())
    }
}
