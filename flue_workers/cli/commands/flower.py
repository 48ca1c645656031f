from flue_workers.cli.options import FLOWER_PORT, LOOPBACK, AppName, Host, Port


def flower(target: AppName, host: Host = LOOPBACK, port: Port = FLOWER_PORT) -> None:
    """Watch workers and attempts in Flower. The login is FLOWER_BASIC_AUTH, or flue and FLUE_TOKEN."""
    from flue_workers.app_loader import load_app
    from flue_workers.cli.flower_server import choose_login, serve_flower
    from flue_workers.cli.network import listen
    from flue_workers.cli.startup import load_settings, wait_for_stores

    settings = load_settings()
    login = choose_login(settings, host)
    load_app(target)
    listen(host, port).close()  # Flower would report a busy port with a traceback.
    wait_for_stores(settings)
    serve_flower(target, settings, host, port, login)
