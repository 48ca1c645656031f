"""The only SQL: the schema, its migrations, and one verb for each transition.

A verb is a plain function of a `Transaction`. One that changes an instance first locks that
instance's row, so its checks hold until it commits; ancestors are locked before descendants.
What others should hear about is left in `Transaction.effects`, to be announced after the commit.
"""
