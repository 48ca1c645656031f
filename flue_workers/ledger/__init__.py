"""The only SQL: the schema, its migrations, and one verb for each change of state.

A verb is a plain function of a `Transaction`, and is the same on both databases. A verb that a busy
process calls often takes a batch, so one item is a batch of one.

Two row locks keep verbs apart. A submission's lock guards its claim. An instance's lock guards the order
of its messages, its state and its children. A verb that waits for locks takes ancestors before
descendants, and an instance before its submissions. A batch verb skips locked rows instead of waiting,
so that one stalled transaction cannot hold up the rest of the batch.

What others should hear about is left in `Transaction.effects`, to be announced after the commit.
"""
