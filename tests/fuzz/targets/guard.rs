//! Any frame is refused, or decodes within the memory that the guard promised.

#![no_main]

use allocation_counter::measure;
use bytes::Bytes;
use carril_wire::consumer_protocol::{Assignment, Subscription, subscribed_topics};
use carril_wire::{Guarded, RequestHead, RequestVisitor, for_each_request, inspect};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let topics = subscribed_topics(data).unwrap_or_default();
    assert!(topics.len() <= data.len() / 2);
    if let Some(read) = Subscription::read(data) {
        assert_eq!(Subscription::read(&read.write()).map(|again| again.topics), Some(read.topics));
    }
    if let Some(read) = Assignment::read(data) {
        assert_eq!(Assignment::read(&read.write()), Some(read));
    }

    let mut body = Bytes::copy_from_slice(data);
    if let Ok(head) = RequestHead::parse(&mut body) {
        for_each_request(&mut Frame { head, body });
    }
});

struct Frame {
    head: RequestHead,
    body: Bytes,
}

impl RequestVisitor for Frame {
    fn visit<R: Guarded>(&mut self) {
        if R::KEY != self.head.api_key {
            return;
        }
        let Ok(inspected) = inspect::<R>(self.body.clone(), self.head.version) else { return };
        let promised = inspected.decoded_size() as u64;
        let mut decoded = false;
        let used = measure(|| decoded = inspected.decode().is_ok()).bytes_max;
        let error_bytes = if decoded { 0 } else { 1024 };
        assert!(used <= promised + error_bytes, "{used} bytes used, {promised} promised");
    }
}
