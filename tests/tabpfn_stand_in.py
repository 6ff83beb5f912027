"""A loopback stand-in for Prior Labs' service, speaking what tabpfn-client 0.6.1 sends and expects.

Its model is a distance-weighted mean of the labels, so its scores say nothing about TabPFN.
"""

import contextlib
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

TOKEN = "stand-in-token-5f0c7e19d2"
LIMITS = (
    "train_set_max_rows",
    "train_set_max_cells",
    "train_set_max_upload_cells",
    "test_set_max_rows",
    "test_set_max_cells",
    "test_set_max_rows_w_full_regression_output",
    "predict_row_pairs_budget",
    "max_classes",
    "max_cols",
    "dataset_max_size_bytes",
)


class StandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.limits = dict.fromkeys(LIMITS, 10**9)
        self.throttle = {}
        """For a path, the headers of each 429 that it answers before it works."""
        self.requests = []
        self.uploads = {}

    def bodies(self, path):
        return [body for seen, body in self.requests if seen == path]

    def tables(self, kind):
        return [table for name, table in self.uploads.items() if name.endswith(kind)]

    def answer(self, path, body):
        match path:
            case "/" | "/protected/":
                return {}
            case "/retrieve_greeting_messages/":
                return {"messages": []}
            case "/tabpfn/get_settings":
                return {
                    "default_model_version": "v3",
                    "max_model_limit": self.limits,
                    "model_limits": {"v3": self.limits},
                    "dataset_max_size_bytes": self.limits["dataset_max_size_bytes"],
                    "async_settings": {"use_above_trainset_size_bytes": 10**12, "poll_timeout_secs": 1},
                }
            case "/tabpfn/prepare_train_set_upload":
                return self.slots("train_set_upload_id", "x_train", "y_train")
            case "/tabpfn/prepare_test_set_upload":
                return self.slots("test_set_upload_id", "x_test")
            case "/tabpfn/fit":
                return {"fitted_train_set_id": body["train_set_upload_id"], "status": "completed"}
            case "/tabpfn/predict":
                return self.predict(body)
        return None

    def slots(self, key, *kinds):
        upload = str(uuid.uuid4())
        urls = {kind: [f"{self.url}/storage/{upload}/{kind}"] for kind in kinds}
        infos = {f"{kind}_info": {"signed_urls": urls[kind], "expires_at": 0, "required_headers": {}} for kind in kinds}
        return {key: upload, **infos}

    def predict(self, body):
        train = self.uploads[f"{body['fitted_train_set_id']}/x_train"].select_dtypes("number")
        labels = self.uploads[f"{body['fitted_train_set_id']}/y_train"].iloc[:, 0].to_numpy()
        test = self.uploads[f"{body['test_set_upload_id']}/x_test"]
        scale = train.std().replace(0, 1)
        known, asked = (((rows[train.columns] - train.mean()) / scale).fillna(0).to_numpy() for rows in (train, test))
        config = body["task_config"]
        values = labels[:, None] == np.unique(labels) if config["task"] == "classification" else labels
        means = np.array([np.average(values, 0, 1 / (1 + np.square(known - row).sum(axis=1))) for row in asked])
        shape = {"test_set_num_rows": test.shape[0], "test_set_num_cols": test.shape[1]}
        metadata = {**shape, "task": config["task"], "package_version": "0", "tabpfn_config": config["tabpfn_config"]}
        return {"prediction": means.tolist(), "metadata": metadata}


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_upload = self.command == "PUT"
        body = json.loads(content) if content and not is_upload else None
        self.server.requests.append((self.path, body))
        if self.server.throttle.get(self.path):
            # The message repeats the credentials, as a careless server's might.
            message = f"Too many requests from {self.headers['Authorization']}"
            self.reply(429, {"message": message}, self.server.throttle[self.path].pop(0))
        elif is_upload:
            self.server.uploads[self.path.removeprefix("/storage/")] = pq.read_table(pa.py_buffer(content)).to_pandas()
            self.reply(200, {})
        elif self.path != "/" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.reply(401, {"message": "Invalid token"})
        else:
            answer = self.server.answer(self.path, body)
            self.reply(404 if answer is None else 200, answer or {})

    do_GET = do_POST = do_PUT = serve

    def reply(self, status, body, headers=()):
        content = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def running():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
