"""Just enough of the Hub's HTTP interface, on loopback, for the real client to upload and download a model."""

import base64
import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlparse

import yaml

TOKEN = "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"
USER = "tester"
_ID = r"(?:[\w-]+/)?[\w.-]+"
_REPO = r"(?P<repo>[^/]+/[^/]+)"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private, self.files, self.large_files, self.bodies, self.paths = {}, {}, {}, [], []
        self.commits, self.refuses_commits = {}, False

    def head(self, repo):
        return next(reversed(self.commits[repo]))

    def add_commit(self, repo, files):
        self.files[repo] = {**self.files.get(repo, {}), **files}
        commit = hashlib.sha1(repr(self.files[repo]).encode()).hexdigest()
        self.commits.setdefault(repo, {})[commit] = self.files[repo]
        return commit

    def add_folder(self, repo, folder):
        paths = (path for path in folder.rglob("*") if path.is_file())
        return self.add_commit(repo, {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})

    def variables(self, home, token=TOKEN):
        return {"HF_ENDPOINT": self.url, "HF_HOME": home, "HF_TOKEN": token, "HF_HUB_DISABLE_XET": 1}


def card_errors(card):
    """The Hub's rules for a card's header, as its error messages give them."""
    header = re.match(r"---\n(.*?)\n---", card, re.DOTALL)
    data = yaml.safe_load(header[1]) or {} if header else {}
    results = [result for model in data.get("model-index", ()) for result in model["results"]]
    languages = data.get("language", [])
    checked = [
        *(("dataset.type", result["dataset"]["type"], _ID) for result in results),
        *((name, data[name], _ID) for name in ["base_model"] if name in data),
        *(
            ("language", code, "[a-z]{2,3}|multilingual")
            for code in ([languages] if isinstance(languages, str) else languages)
        ),
    ]
    return [
        {"message": f'"{name}" with value "{value}" fails to match the required pattern: /^{pattern}$/'}
        for name, value, pattern in checked
        if not re.fullmatch(pattern, value, re.ASCII)
    ]


@contextmanager
def running_hub():
    with Hub() as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


class Handler(BaseHTTPRequestHandler):
    sha = "0" * 40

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
            (r"/api/validate-yaml", self.validate),
            (r"/api/repos/create", self.create),
            (rf"/api/models/{_REPO}/preupload/main", self.preupload),
            (rf"/{_REPO}\.git/info/lfs/objects/batch", self.large_file_addresses),
            (rf"/api/models/{_REPO}/commit/main", self.commit),
            (rf"/api/models/{_REPO}/tree/(?P<revision>\w+)/?(?P<folder>.*)", self.tree),
            (rf"/api/models/{_REPO}(?:/revision/(?P<revision>\w+))?", self.info),
            (rf"/{_REPO}/resolve/(?P<revision>\w+)/(?P<name>.+)", self.download),
        ):
            if match := re.fullmatch(pattern, path):
                given = match.groupdict()
                if "revision" in given:
                    repo, revision = given["repo"], given.pop("revision") or "main"
                    if repo not in self.server.commits:
                        return self.reply({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
                    self.sha = self.server.head(repo) if revision == "main" else revision
                    if self.sha not in self.server.commits[repo]:
                        return self.reply({"error": "Revision not found"}, 404, X_Error_Code="RevisionNotFound")
                return answer(**given)
        return self.reply({"error": f"no route for {path}"}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def reply(self, content, status=200, **headers):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), "X-Repo-Commit": self.sha, **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def validate(self):
        errors = card_errors(json.loads(self.body)["content"])
        self.reply({"errors": errors, "warnings": []}, 400 if errors else 200)

    def create(self):
        request = json.loads(self.body)
        repo = f"{request.get('organization') or USER}/{request['name']}"
        self.server.private.setdefault(repo, bool(request.get("private")) or request.get("visibility") == "private")
        self.server.add_commit(repo, {})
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
        files = {}
        for line in map(json.loads, self.body.splitlines()):
            if line["key"] == "file":
                files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "lfsFile":
                files[line["value"]["path"]] = self.server.large_files[line["value"]["oid"]]
        if errors := card_errors(files.get("README.md", b"").decode()):
            return self.reply({"error": errors[0]["message"]}, 400)
        commit = self.server.add_commit(repo, files)
        return self.reply({"commitUrl": f"{self.server.url}/{repo}/commit/{commit}", "commitOid": commit})

    def info(self, repo):
        self.reply(
            {
                "id": repo,
                "sha": self.sha,
                "siblings": [{"rfilename": name} for name in self.server.commits[repo][self.sha]],
            }
        )

    def tree(self, repo, folder):
        files = {name: data for name, data in self.server.commits[repo][self.sha].items() if name.startswith(folder)}
        self.reply([{"type": "file", "path": name, "size": len(data), "oid": self.sha} for name, data in files.items()])

    def download(self, repo, name):
        if (data := self.server.commits[repo][self.sha].get(name)) is None:
            return self.reply({"error": "Entry not found"}, 404, X_Error_Code="EntryNotFound")
        return self.reply(data, ETag=f'"{hashlib.sha256(data).hexdigest()}"')

    def log_message(self, *_):
        pass
