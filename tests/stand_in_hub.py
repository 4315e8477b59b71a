"""Just enough of the Hub's HTTP interface, on loopback, for the real client to upload and download a model."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

TOKEN = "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"
USER = "tester"
COMMIT = "c" * 40
_REPO = r"(?P<repo>[^/]+/[^/]+)"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.large_files, self.bodies, self.paths = {}, {}, {}, [], []
        self.refuses_commits = False

    def variables(self, home, token=TOKEN):
        return {"HF_ENDPOINT": self.url, "HF_HOME": home, "HF_TOKEN": token, "HF_HUB_DISABLE_XET": 1}


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    def route(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.bodies.append(self.body)
        path = unquote(urlparse(self.path).path)
        self.server.paths.append(path)
        if match := re.fullmatch(r"/large/(\w+)", path):
            self.server.large_files[match[1]] = self.body
            return self.reply({})
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.reply({"error": "Invalid credentials"}, 401)
        for pattern, answer in (
            (r"/api/whoami-v2", lambda: self.reply({"name": USER})),
            (r"/api/validate-yaml", lambda: self.reply({})),
            (r"/api/repos/create", self.create),
            (rf"/api/models/{_REPO}/preupload/main", self.preupload),
            (rf"/{_REPO}\.git/info/lfs/objects/batch", self.large_file_addresses),
            (rf"/api/models/{_REPO}/commit/main", self.commit),
            (rf"/api/models/{_REPO}/tree/\w+/?(?P<folder>.*)", self.tree),
            (rf"/api/models/{_REPO}(?:/revision/\w+)?", self.info),
            (rf"/{_REPO}/resolve/\w+/(?P<name>.+)", self.download),
        ):
            if match := re.fullmatch(pattern, path):
                return answer(**match.groupdict())
        return self.reply({"error": f"no route for {path}"}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, **headers):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), "X-Repo-Commit": COMMIT, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def create(self):
        request = json.loads(self.body)
        repo = f"{request.get('organization') or USER}/{request['name']}"
        self.server.private.setdefault(repo, bool(request.get("private")) or request.get("visibility") == "private")
        self.server.files.setdefault(repo, {})
        self.reply({"url": f"{self.server.url}/{repo}"})

    def preupload(self, repo):
        paths = [file["path"] for file in json.loads(self.body)["files"]]
        modes = {path: "lfs" if path.endswith(".safetensors") else "regular" for path in paths}
        self.reply({"files": [{"path": p, "uploadMode": mode, "shouldIgnore": False} for p, mode in modes.items()]})

    def large_file_addresses(self, repo):
        objects = json.loads(self.body)["objects"]
        actions = [{**o, "actions": {"upload": {"href": f"{self.server.url}/large/{o['oid']}"}}} for o in objects]
        self.reply({"transfer": "basic", "objects": actions})

    def commit(self, repo):
        if self.server.refuses_commits:
            return self.reply({"error": "Storage limit reached"}, 403)
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                self.server.files[repo][line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                self.server.files[repo][line["value"]["path"]] = self.server.large_files[line["value"]["oid"]]
        return self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{COMMIT}", "commitOid": COMMIT})

    def info(self, repo):
        self.reply({"id": repo, "sha": COMMIT, "siblings": [{"rfilename": name} for name in self.server.files[repo]]})

    def tree(self, repo, folder):
        files = {name: data for name, data in self.server.files[repo].items() if name.startswith(folder)}
        self.reply([{"type": "file", "path": name, "size": len(data), "oid": COMMIT} for name, data in files.items()])

    def download(self, repo, name):
        if (data := self.server.files[repo].get(name)) is None:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound")
        return self.reply(data, ETag=f'"{hashlib.sha256(data).hexdigest()}"')

    def log_message(self, *_):
        pass
