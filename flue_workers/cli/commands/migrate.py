def migrate() -> None:
    """Bring the database's schema up to date. The api and worker commands do this too."""
    from flue_workers.cli.startup import load_settings
    from flue_workers.engine import startup

    startup.migrate(load_settings())
    print("The database is up to date.")
