"""The driver for kafka-python, 2.0.2 and 3 alike."""

from kafka import KafkaConsumer, KafkaProducer

from node.drivers.contract import Consume, Produce, run, show


def produce(job: Produce) -> None:
    producer = KafkaProducer(
        bootstrap_servers=job.address, acks=job.acks, compression_type=job.codec, linger_ms=20
    )
    sends = [producer.send(job.topic, value, key, job.headers) for key, value in job.records]
    for send in sends:
        send.get()
    producer.close()


def consume(job: Consume) -> None:
    consumer = KafkaConsumer(
        job.topic,
        bootstrap_servers=job.address,
        group_id=job.group,
        auto_offset_reset="earliest",
        enable_auto_commit=False,
        fetch_max_wait_ms=50,
    )
    left = job.count
    while left:
        for records in consumer.poll(timeout_ms=1000, max_records=left).values():
            left -= len(records)
            for record in records:
                show(record.key, record.value, record.headers)
    consumer.commit()
    consumer.close()


run(produce, consume)
