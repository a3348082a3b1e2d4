# yaml-language-server: $schema=../../schema/spec.schema.json
description: ABD without the write-back.
model: ../../models/bugs/abd_no_write_back.act
runs:
  - expect: {linearizable: violated}
