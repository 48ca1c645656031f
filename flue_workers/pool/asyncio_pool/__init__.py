"""A Celery pool that runs coroutines, with both time limits. It knows nothing of the ledger.

    parent      main thread: Celery's consumer (`worker`, `consumer`, `pool`)
      │         supervisor thread: placement and limits (`supervisor`, `child_handle`, `watchdog`)
      └ zygote  forks children from a state with no threads or connections (`zygote`)
          └ children: one event loop each (`child_process`), in one of three lanes (`job`)

A zygote is a process that does nothing but fork. A job is one task message that the pool has received.

The supervisor has its own thread because the consumer blocks while the broker is away, and limits and crash
reports must not wait for it.
"""
