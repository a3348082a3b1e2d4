# yaml-language-server: $schema=../../schema/spec.schema.json
description: Fail-over on a false suspicion.
model: ../../models/bugs/split_brain.act
properties: [one_primary, linearizable]
runs:
  - expect: {one_primary: violated, linearizable: violated, deadlock: violated}
