import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    max_examples=100 if os.environ.get("CI") else 30,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
