"""Code that is replayed: workflows, and the steps and waits that callbacks and tools share with them."""
