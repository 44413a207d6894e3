//! Rates of records and bytes, as JSON.

use carril_broker::Rates;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Clients' traffic on the leaders over the last few seconds. Replication is not counted.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Traffic {
    pub records_in_per_s: f32,
    pub bytes_in_per_s: f32,
    pub records_out_per_s: f32,
    pub bytes_out_per_s: f32,
}

impl Traffic {
    pub(crate) fn total(parts: impl IntoIterator<Item = Rates>) -> Self {
        let mut sum = Rates::default();
        for Rates { written, read } in parts {
            sum.written += written;
            sum.read += read;
        }
        sum.into()
    }

    /// In and out together.
    pub fn bytes_per_s(&self) -> f32 {
        self.bytes_in_per_s + self.bytes_out_per_s
    }
}

impl From<Rates> for Traffic {
    fn from(Rates { written, read }: Rates) -> Self {
        Self {
            records_in_per_s: written.records,
            bytes_in_per_s: written.bytes,
            records_out_per_s: read.records,
            bytes_out_per_s: read.bytes,
        }
    }
}
