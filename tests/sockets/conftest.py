from tests.sockets.fixtures import clients

__all__ = ["clients"]
