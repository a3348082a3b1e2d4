description: A primary counts, and a backup follows.
params: {Limit: 3}
# Try `fifo lossy` here, and see what breaks.
network: fifo
messages:
  Inc:
actors:
  Primary:
    vars: {counter: 0}
    actions:
      increment:
        when: counter < Limit
        do: |
          counter += 1
          send Inc to Backup
  Backup:
    vars: {counter: 0}
    "on":
      Inc: counter += 1
invariants:
  never_ahead: Backup.counter <= Primary.counter
quiescent:
  in_step: Backup.counter == Primary.counter
