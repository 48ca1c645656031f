from flue_api.targets import guarded_router

router = guarded_router("metrics")
