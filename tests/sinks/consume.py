"""Prints a topic's first messages as JSON.

usage: consume.py BROKER TOPIC COUNT
"""

import json
import sys

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

broker, topic, count = sys.argv[1:]
consumer = Consumer({"bootstrap.servers": broker, "group.id": "tests", "enable.auto.commit": False, "check.crcs": True})
partitions = consumer.list_topics(topic, timeout=60).topics[topic].partitions
consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
messages = consumer.consume(int(count), timeout=60)
assert len(messages) == int(count), messages
print(json.dumps([{"key": message.key().decode(), "event": json.loads(message.value())} for message in messages]))
