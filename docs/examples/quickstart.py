import json

from kafka import KafkaConsumer, KafkaProducer

producer = KafkaProducer(bootstrap_servers="localhost:9092")
for number in range(3):
    order = {"order": number, "item": "book"}
    producer.send("orders", key=b"customer-7", value=json.dumps(order).encode())
producer.close()

consumer = KafkaConsumer(
    "orders",
    bootstrap_servers="localhost:9092",
    group_id="billing",
    auto_offset_reset="earliest",
    consumer_timeout_ms=5000,
)
for record in consumer:
    print(record.offset, record.key.decode(), json.loads(record.value))
consumer.close()
