//! Makes up a wholesaler's customers, and their orders and page views.

use carril_client::{Message, partition_of};
use fastrand::Rng;
use serde_json::json;

pub(super) const ORDER_PARTITIONS: i32 = 12;

const PLACES: [&str; 20] = [
    "alder", "amber", "birch", "canal", "cedar", "cliff", "copper", "delta", "elm", "fern",
    "harbor", "hill", "juniper", "lake", "maple", "meadow", "north", "river", "summit", "willow",
];
const TRADES: [&str; 12] = [
    "bakery", "bistro", "cafe", "canteen", "catering", "deli", "diner", "foods", "grocers",
    "hotel", "kitchen", "market",
];
/// With the price in cents.
const GOODS: [(&str, u32); 8] = [
    ("coffee-1kg", 1890),
    ("flour-25kg", 2150),
    ("olive-oil-5l", 4400),
    ("rice-10kg", 1725),
    ("tea-500g", 960),
    ("tomatoes-6kg", 1140),
    ("sugar-10kg", 1280),
    ("oat-milk-12l", 1995),
];
const CHANNELS: [&str; 3] = ["web", "app", "edi"];

pub(super) struct Shop {
    /// By the partition of their orders.
    customers: Vec<Vec<String>>,
    rng: Rng,
    orders: u64,
}

impl Shop {
    pub fn new() -> Self {
        let (mut customers, mut rng) = (vec![Vec::new(); ORDER_PARTITIONS as usize], Rng::new());
        for name in PLACES.iter().flat_map(|place| TRADES.map(|trade| format!("{place}-{trade}"))) {
            customers[partition_of(name.as_bytes(), ORDER_PARTITIONS) as usize].push(name);
        }
        customers.iter_mut().for_each(|names| rng.shuffle(names));
        Self { customers, rng, orders: 100_000 }
    }

    /// One whose orders go to that partition. Some come more often than others.
    pub fn customer_in(&mut self, partition: i32) -> String {
        let names = &self.customers[partition as usize % self.customers.len()];
        names[self.rng.usize(..names.len()).min(self.rng.usize(..names.len()))].clone()
    }

    pub fn any_customer(&mut self) -> String {
        let partition = self.rng.i32(0..ORDER_PARTITIONS);
        self.customer_in(partition)
    }

    pub fn order(&mut self, customer: &str) -> Message {
        let ((item, price), quantity) = (self.pick(&GOODS), self.rng.u32(1..=12));
        self.orders += 1;
        let order = json!({
            "order": self.orders,
            "customer": customer,
            "item": item,
            "quantity": quantity,
            "total_cents": price * quantity,
        });
        let headers = vec![("channel".into(), Some(self.pick(&CHANNELS).into()))];
        Message { headers, ..keyed(customer, &order) }
    }

    pub fn page_view(&mut self) -> Message {
        let (customer, (item, _)) = (self.any_customer(), self.pick(&GOODS));
        let view = json!({"path": format!("/catalog/{item}"), "load_ms": self.rng.u32(40..400)});
        keyed(&customer, &view)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }
}

fn keyed(key: &str, value: &serde_json::Value) -> Message {
    Message { key: Some(key.into()), value: Some(value.to_string().into()), ..Message::default() }
}

#[cfg(test)]
mod tests {
    use super::Shop;

    #[test]
    fn every_partition_has_a_crowd_of_customers() {
        assert!(Shop::new().customers.iter().all(|names| names.len() >= 10));
    }
}
