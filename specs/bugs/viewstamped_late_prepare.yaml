# yaml-language-server: $schema=../../schema/spec.schema.json
description: A replica takes the old primary's entries during a view change.
model: ../../models/bugs/viewstamped_late_prepare.act
params: {FalseAlarms: 1, Crashes: 0}
runs:
  - expect: {agreement: violated, none_lost: violated}
