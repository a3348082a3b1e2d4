# yaml-language-server: $schema=../../schema/spec.schema.json
description: A guard interval that is too short.
model: ../../models/bugs/lease_one_drift.act
runs:
  - expect: {one_leader: violated, all_lead: holds}
