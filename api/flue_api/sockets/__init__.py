"""The socket broker: WebSockets that speak the `agents` client's protocol, on any number of replicas."""
