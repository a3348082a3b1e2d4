# twin of tests/cases/traps/por_crashed_sender.act
allow_deadlock: true
depth: 0
messages: {Data: , Back: }
actors:
  Timer:
    vars: {state: 0}
    actions:
      ring: {fair: true, when: state == 0, do: state = 1}
    on:
      Back: if state == 0 { state = 2 }
  Source:
    crashes: 1
    restarts: 1
    durable: {fell: false}
    init: send Data to Sink
    on_crash: fell = true
    on_restart: if fell { send Back to Timer }
  Sink: {defer: Data}
quiescent:
  delivered: Timer.state == 2 ==> !Sink.inbox.is_empty()
