import logging

from flue_workers.cli.options import API_PORT, LOOPBACK, AppName, Host, Port

logger = logging.getLogger(__name__)


def api(target: AppName, host: Host = LOOPBACK, port: Port = API_PORT) -> None:
    """Serve the HTTP API. Run as many replicas as you like."""
    from flue_workers.cli.startup import importing, load_settings, wait_for_stores

    settings = load_settings()
    with importing():
        from flue_api.serving import require_credential, serve
        from flue_workers.app_loader import load_app
        from flue_workers.cli.network import listen, local_url

        app = load_app(target)
    require_credential(app, settings, host)
    with listen(host, port) as listener:
        wait_for_stores(settings)
        logger.info("Serving on %s", local_url(listener))
        serve(app, settings, listener)
