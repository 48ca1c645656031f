"""What a stream holds and what follows from it. Nothing here does I/O.

A stream is a list of numbered batches. A batch has *chunks*, which clients are shown and which fold
into the transcript, and *notes*, which only attempts read and which fold into the model's memory.
"""
