# twin of tests/cases/deadlock_waiting.act
messages: {Ask: , Reply: }
actors:
  Server: {on: {Ask: {}}}
  Client:
    behaviors:
      Idle: {actions: {ask: {fair: true, do: send Ask to Server; become Asked}}}
      Asked: {waiting: true, on: {Reply: become Done}}
      Done:
