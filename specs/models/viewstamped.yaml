# yaml-language-server: $schema=../../schema/spec.schema.json
description: Viewstamped Replication, with a failure detector.
model: ../../models/viewstamped.act
runs:
  - expect: {agreement: holds, none_lost: holds, survives: holds}
  - description: a primary that is suspected wrongly
    params: {FalseAlarms: 1, Crashes: 0, MaxLog: 2}
