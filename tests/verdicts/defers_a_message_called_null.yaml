# expect: => deadlock=violated
messages:
  Null:
actors:
  A:
    init: send Null to self
    behaviors:
      Busy:
        defer: Null
    on:
      Null: assert true
