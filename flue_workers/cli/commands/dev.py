from flue_workers.cli.options import API_PORT, LOOPBACK, AppName, Host, Port


def dev(target: AppName, host: Host = LOOPBACK, port: Port = API_PORT) -> None:
    """Run everything on this machine: SQLite, a private Redis, the API, a worker and Flower."""
    from flue_workers.cli.startup import importing, load_settings

    settings = load_settings()
    with importing():
        from flue_api.serving import require_credential
        from flue_workers.cli.app_loader import load_app
        from flue_workers.cli.dev.stack import run_stack
        from flue_workers.cli.network import listen

        app = load_app(target)
    require_credential(app, settings, host)
    with listen(host, port) as listener:
        run_stack(app, settings, listener)
