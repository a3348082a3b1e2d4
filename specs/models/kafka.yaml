# yaml-language-server: $schema=../../schema/spec.schema.json
description: Kafka's replication of one partition.
model: ../../models/kafka.act
runs:
  - expect: {no_loss: holds, no_divergence: holds, commits: holds}
