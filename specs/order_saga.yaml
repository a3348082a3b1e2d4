# yaml-language-server: $schema=../schema/spec.schema.json
description: >
  An order saga: charge, then ship, and refund if shipping fails. Requests are retried
  over a network that loses and reorders them, so the services must be idempotent.
params:
  RemembersRefund: true    # the flaw: a late retry of the charge comes after the refund
network: unordered lossy capacity 2
types:
  Payment: [Unpaid, Paid, Refunded]
messages:
  Charge:
  Charged:
  Ship:
  Shipped: {ok: bool}
  Refund:
  RefundDone:
actors:
  Saga:
    behaviors:
      Charging:
        actions:
          retry: {fair: true, do: send Charge to Payments}
        on:
          Charged: become Shipping
      Shipping:
        actions:
          retry: {fair: true, do: send Ship to Warehouse}
        on:
          Shipped(true): become Completed
          Shipped(false): become Compensating
      Compensating:
        actions:
          retry: {fair: true, do: send Refund to Payments}
        on:
          RefundDone: become Cancelled
      Completed:
      Cancelled:
    ignore: Charged, Shipped, RefundDone
  Payments:
    vars:
      payment: Unpaid
    on:
      Charge: |
        if payment == Unpaid { payment = Paid }
        send Charged to Saga
      Refund: |
        payment = if RemembersRefund { Refunded } else { Unpaid }
        send RefundDone to Saga
  Warehouse:
    lets:
      in_stock: any bool
    on:
      Ship: send Shipped(in_stock) to Saga
invariants:
  paid_if_completed: Saga is Completed ==> Payments.payment == Paid
  free_if_cancelled: Saga is Cancelled ==> Payments.payment != Paid
ltl:
  ends: eventually(Saga is Completed | Cancelled)
runs:
  - expect: {paid_if_completed: holds, free_if_cancelled: holds, ends: holds}
  - description: the refund is forgotten
    params: {RemembersRefund: false}
    expect: {free_if_cancelled: violated}
