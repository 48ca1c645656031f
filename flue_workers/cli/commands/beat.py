from flue_workers.cli.options import AppName


def beat(target: AppName) -> None:
    """Send the periodic drive. Optional, because every worker embeds a beat."""
    from flue_workers.app_loader import load_app
    from flue_workers.cli.startup import load_settings, wait_for_stores
    from flue_workers.pool.commands import run_beat

    settings = load_settings()
    load_app(target)
    wait_for_stores(settings)
    run_beat(target, settings)
