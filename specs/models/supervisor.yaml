# yaml-language-server: $schema=../../schema/spec.schema.json
description: A supervisor and its workers.
model: ../../models/supervisor.act
runs:
  - expect: {Supervisor.no_job_lost: holds, pool_size: holds, one_owner: holds, every_job_done: holds, replaces: holds}
  - description: a notice of a crash overtakes the last result
    network: unordered
    expect: {assertion: violated, every_job_done: violated}
