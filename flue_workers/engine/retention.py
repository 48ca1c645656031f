from flue_workers.engine.stores import Stores


class Retention:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores

    async def sweep_if_due(self) -> None:
        pass
