"""The local cloud's test controls. Everything here acts as the deployer, not as Airflow's account."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event
from urllib.parse import quote

import requests

# Long enough for a task in another process to reach a held call on a busy machine.
PATIENCE_SECONDS = 90


class Cloud:
    def __init__(self):
        self.url = os.environ["COMPOSER_STACK_LOCAL_CLOUD"]
        self.project = os.environ["GOOGLE_CLOUD_PROJECT"]
        self._session = requests.Session()
        # Otherwise each request searches the environment for a proxy.
        self._session.trust_env = False
        self._session.headers["Authorization"] = f"Bearer {os.environ['DEPLOYER_TOKEN']}"
        self._earlier_jobs = 0

    def call(self, verb, path, body=None, **options):
        """One request to any of the cloud's APIs. A refusal fails the test."""
        response = self._session.request(
            verb, self.url + path, json=body, timeout=PATIENCE_SECONDS, **options
        )
        assert response.ok, f"{verb} {path}: {response.status_code} {response.text}"
        return response

    def control(self, verb, path, body=None):
        return self.call(verb, f"/_control/{path}", body).json()

    def reset(self):
        """Ends all faults, and forgets the requests and jobs so far. Tables and objects stay."""
        self.control("POST", "reset")
        self.configure_extracts(rowsPerShard=100, annotateAvro=True)
        self._earlier_jobs = len(self.control("GET", "bigquery/jobs")["jobs"])

    def checkpoint(self):
        """Gives a function that puts BigQuery back as it is now, and deletes the objects added since."""
        number = self.control("POST", "checkpoints")["id"]
        return lambda: self.control("POST", f"checkpoints/{number}/restore")

    def inject(self, method, effect, **matching):
        """See `FailureRule` in rehearsal/cloud/core/traffic.ts."""
        return InjectedFailure(
            self, self.control("POST", "faults", {"method": method, "effect": effect, **matching})["id"]
        )

    @contextmanager
    def while_held(self, method, act, **matching):
        """Within the block, the first matching request or job waits while `act` runs on another thread."""
        fault, block_ended = self.inject(method, "hold", **matching), Event()

        def interfere():
            try:
                while not fault.hits:
                    assert not block_ended.wait(0.02), f"nothing called {method}"
                act()
            finally:
                fault.release()

        with ThreadPoolExecutor(1) as pool:
            interference = pool.submit(interfere)
            try:
                yield
            finally:
                block_ended.set()
            interference.result()

    def configure(self, **settings):
        """Sets latencyMs, pageSize or rewriteBytesPerCall until the next reset."""
        self.control("POST", "settings", settings)

    def configure_extracts(self, **settings):
        self.control("PATCH", "bigquery/extract-settings", settings)

    def requests(self, method=""):
        log = self.control("GET", "log")["requests"]
        return [request for request in log if request["method"].startswith(method)]

    def denials(self):
        return self.control("GET", "log")["denials"]

    def put_table(self, name, **seed):
        """See `TableSeed` in rehearsal/cloud/bigquery/local-bigquery.ts."""
        self.control("PUT", self._table_path(name), seed)

    def table(self, name):
        """Gives `schema`, `rows`, and as `resource` what tables.get would answer."""
        return self.control("GET", self._table_path(name))

    def delete_table(self, name):
        project, dataset, table = self.full_name(name).split(".")
        self.call("DELETE", f"/bigquery/v2/projects/{project}/datasets/{dataset}/tables/{quote(table)}")

    @contextmanager
    def owning(self, dataset):
        """Within the block, whoever may write the dataset also has bigquery.dataOwner on it."""
        path = f"/bigquery/v2/projects/{self.project}/datasets/{dataset}"
        access = self.call("GET", path).json()["access"]
        writers = [entry for entry in access if entry.get("role") == "WRITER" and "userByEmail" in entry]
        self.call("PATCH", path, {"access": access + [entry | {"role": "OWNER"} for entry in writers]})
        try:
            yield
        finally:
            self.call("PATCH", path, {"access": access})

    def table_names(self):
        return self.control("GET", "bigquery/tables")["tables"]

    def differences(self, expected, actual):
        """How two tables differ in columns or rows; empty if they do not."""
        names = {"expected": self.full_name(expected), "actual": self.full_name(actual)}
        return self.control("POST", "bigquery/compare", names)["differences"]

    def query(self, sql):
        return self.control("POST", "bigquery/query", {"sql": sql, "projectId": self.project})["rows"]

    def jobs(self, kind=None, mentioning=""):
        """The jobs since the last reset, oldest first. `kind` is query, load, copy or extract."""
        jobs = self.control("GET", "bigquery/jobs")["jobs"][self._earlier_jobs :]
        return [
            job
            for job in jobs
            if (kind is None or kind in job["configuration"])
            and mentioning in json.dumps(job["configuration"], ensure_ascii=False)
        ]

    def put_object(self, bucket, name, content):
        parameters = {"uploadType": "media", "name": name}
        self.call("POST", f"/upload/storage/v1/b/{bucket}/o", data=content, params=parameters)

    def read_object(self, bucket, name):
        return self.call("GET", self._object_path(bucket, name), params={"alt": "media"}).content

    def delete_object(self, bucket, name):
        self.call("DELETE", self._object_path(bucket, name))

    def object_names(self, bucket, prefix=""):
        names, parameters = [], {"prefix": prefix}
        while True:
            page = self.call("GET", f"/storage/v1/b/{bucket}/o", params=parameters).json()
            names += [item["name"] for item in page.get("items", [])]
            if "nextPageToken" not in page:
                return names
            parameters["pageToken"] = page["nextPageToken"]

    def full_name(self, table):
        return f"{self.project}.{table}" if table.count(".") == 1 else table

    def _table_path(self, name):
        return f"bigquery/tables/{quote(self.full_name(name), safe='')}"

    def _object_path(self, bucket, name):
        return f"/storage/v1/b/{bucket}/o/{quote(name, safe='')}"


class InjectedFailure:
    def __init__(self, cloud, number):
        self._cloud, self._path = cloud, f"faults/{number}"

    @property
    def hits(self):
        return self._cloud.control("GET", self._path)["hits"]

    def wait_until_hit(self):
        self._cloud.control("GET", f"{self._path}/reached")

    def release(self):
        self._cloud.control("DELETE", self._path)
