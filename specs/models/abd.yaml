# yaml-language-server: $schema=../../schema/spec.schema.json
description: The ABD register.
model: ../../models/abd.act
runs:
  - expect: {linearizable: holds, all_return: holds, reads_a_write: holds}
  - description: two writers
    params: {Replicas: 2, Writers: 2, Reads: 1}
    expect: {linearizable: holds}
