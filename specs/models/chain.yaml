# yaml-language-server: $schema=../../schema/spec.schema.json
description: Chain replication, with repair.
model: ../../models/chain.act
runs:
  - expect: {prefixes: bounded, none_lost: bounded, settles: bounded, repairs: holds}
  - params: {N: 4}
