# yaml-language-server: $schema=../../schema/spec.schema.json
description: Bully election, with crashes.
model: ../../models/bully.act
runs:
  - expect: {highest_leads: holds, agree: holds, passes_on: holds}
  - params: {N: 5, Crashes: 2}
