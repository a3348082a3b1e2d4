# yaml-language-server: $schema=../../schema/spec.schema.json
description: A causal key-value store.
model: ../../models/causal_store.act
runs:
  - expect: {causal: holds, same_writes_same_data: holds, converges: holds, holds_back: holds}
  - params: {N: 2, Writes: 3}
    expect: {causal: holds, converges: holds}
