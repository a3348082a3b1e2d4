# yaml-language-server: $schema=../../schema/spec.schema.json
description: Primary and backup, with fail-over and de-duplication.
model: ../../models/primary_backup.act
runs:
  - expect: {linearizable: holds, one_primary: holds, all_served: holds, repeats: holds}
