"""Reading a worker's metrics and health over HTTP."""

import os
import re
import shutil
import subprocess
import urllib.error
import urllib.request

import pytest

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Scraper:
    """Finds the address in a worker's log."""

    def __init__(self, log):
        self.url = re.findall(r"serving metrics at (http://\S+)/metrics", log)[-1]

    def get(self, path):
        try:
            response = _DIRECT.open(self.url + path, timeout=30)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def health(self):
        return self.get("/healthz")

    def values(self):
        """Return each of our samples by its name, less the prefix, or by that and its label."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [one for family in families for one in family.samples]
        keys = [(one.name.removeprefix("streambin_"), *one.labels.values()) for one in samples]
        assert len(set(keys)) == len(keys)
        return {key if key[1:] else key[0]: one.value for key, one in zip(keys, samples, strict=True)}


def promtool(*arguments, text=""):
    if shutil.which("promtool") is None:
        in_ci = os.environ.get("CI", "").lower() in ("true", "1")
        (pytest.fail if in_ci else pytest.skip)('missing promtool: run PATH="$PATH:$(.ci/promtool)"')
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
