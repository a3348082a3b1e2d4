# yaml-language-server: $schema=../../schema/spec.schema.json
description: Truncation to the high-water mark.
model: ../../models/bugs/kafka_high_water.act
runs:
  - expect: {no_loss: violated, no_divergence: violated}
