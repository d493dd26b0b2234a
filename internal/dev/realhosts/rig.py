"""Runs a real coding host against a scripted model on loopback. See README.md."""
import json, os, shutil, socket, subprocess, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BIN = os.path.abspath(os.environ["HOSTS_BIN"])
SCRATCH = os.path.abspath(os.environ["SCRATCH"])


def isolate():
    """Starts this program again in a network namespace that has only loopback."""
    if not os.environ.get("RIG_ISOLATED"):
        os.environ["RIG_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "-n", sys.executable, *sys.argv])
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Model(ThreadingHTTPServer):
    """Answers each turn with the next (tool, arguments) of a generator, which is sent each tool's result."""
    daemon_threads = True

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.turn, self.tools, self.failure, self.done = script, 0, None, None, False
        self.url = "http://127.0.0.1:%d" % self.server_port
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next(self, tools, result):
        if not tools or self.done:
            return None
        self.tools = self.tools or tools
        self.turn += 1
        try:
            return self.script.send(result if self.turn > 1 else None)
        except StopIteration:
            self.done = True
        except Exception as e:
            self.done, self.failure = True, e


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_): pass

    def reply(self, kind, text):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def stream(self, events):
        self.reply("text/event-stream", "".join(("event: %s\n" % e["type"] if "type" in e else "") + "data: %s\n\n" % json.dumps(e) for e in events))

    def do_GET(self):
        self.reply("text/plain", "a page") if self.path.startswith("/page") else self.send_error(404)

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count" in self.path: self.reply("application/json", '{"input_tokens":1,"totalTokens":1}')
        elif "/messages" in self.path: self.claude(body)
        elif "/responses" in self.path: self.codex(body)
        elif "enerateContent" in self.path: self.gemini(body)
        else: self.send_error(404)

    def claude(self, body):
        results = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"] if b["type"] == "tool_result"]
        call = self.server.next(body.get("tools"), json.dumps(results[-1]["content"]) if results else None)
        n = self.server.turn
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
        if call:
            block = {"type": "tool_use", "id": "toolu_%d" % n, "name": call[0], "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
        usage = {"input_tokens": 1, "output_tokens": 1}
        self.stream([
            {"type": "message_start", "message": {"id": "msg_%d" % n, "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "tool_use" if call else "end_turn"}, "usage": usage},
            {"type": "message_stop"}])

    def codex(self, body):
        results = [i for i in body["input"] if i.get("type", "").endswith("call_output")]
        tools = body.get("tools") or [t for i in body["input"] for t in i.get("tools", [])]
        call = self.server.next(tools, json.dumps(results[-1]["output"]) if results else None)
        n = self.server.turn
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
        if call and isinstance(call[1], str):
            item = {"type": "custom_tool_call", "call_id": "call_%d" % n, "name": call[0], "input": call[1]}
        elif call:
            item = {"type": "function_call", "call_id": "call_%d" % n, "name": call[0], "arguments": json.dumps(call[1])}
        self.stream([{"type": "response.created", "response": {"id": "r%d" % n}},
                     {"type": "response.output_item.done", "item": item},
                     {"type": "response.completed", "response": {"id": "r%d" % n}}])

    def gemini(self, body):
        results = [p["functionResponse"] for c in body["contents"] for p in c["parts"] if "functionResponse" in p]
        tools = [d for t in body.get("tools", []) for d in t.get("functionDeclarations", [])]
        call = self.server.next(tools, json.dumps(results[-1]["response"]) if results else None)
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "done"}
        answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        self.stream([answer]) if "stream" in self.path else self.reply("application/json", json.dumps(answer))


class Laptop:
    """A scratch HOME with a project in it."""

    def __init__(self, name):
        root = os.path.join(SCRATCH, name)
        shutil.rmtree(root, ignore_errors=True)
        self.root, self.home, self.project = root, root + "/home", root + "/home/project"
        self.env = {"HOME": self.home, "PATH": "/usr/bin:/bin"}
        self.write("project/src/a.txt", "hello\n")
        subprocess.run(["git", "init", "-q", self.project], env=self.env, check=True)
        self.write(".gemini/settings.json", '{\n  // mine\n  "security": {"auth": {"selectedType": "gemini-api-key"}},\n  "privacy": {"usageStatisticsEnabled": false}\n}\n')
        os.makedirs(self.home + "/.codex")

    def write(self, path, text):
        path = os.path.join(self.home, path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        open(path, "w").write(text)

    def run(self, host, script, extra=(), permissive=True):
        """Runs one session, with the host's own permission prompts off unless permissive is false."""
        model = Model(script)
        self.model_url = model.url
        command, variables = {
            "claude": (["-p", "go"] + ["--dangerously-skip-permissions"] * permissive,
                       {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": "scripted", "IS_SANDBOX": "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}),
            "codex": (["exec", "-m", "gpt-5.5", "-c", "model_provider=scripted", "-c",
                       'model_providers.scripted={name="scripted",base_url="%s/v1",wire_api="responses"}' % model.url, "go"]
                      + ["--dangerously-bypass-approvals-and-sandbox"] * permissive, {}),
            "gemini": (["-p", "go", "-m", "gemini-2.5-pro"] + ["--yolo"] * permissive,
                       {"GOOGLE_GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": "scripted", "GEMINI_CLI_TRUST_WORKSPACE": "true"}),
        }[host]
        done = subprocess.run([BIN + "/" + host, *command, *extra], env={**self.env, **variables}, cwd=self.project,
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=500)
        model.shutdown()
        open("%s/%s.log" % (self.root, host), "a").write(done.stdout)
        if model.failure:
            raise model.failure
        if not model.done:
            raise RuntimeError("%s stopped at turn %d:\n%s" % (host, model.turn, done.stdout[-2000:]))
        return model


def shell(host, command):
    return {"claude": ("Bash", {"command": command}), "codex": ("exec_command", {"cmd": command}), "gemini": ("run_shell_command", {"command": command})}[host]


def write(host, path, text):
    if host == "codex":
        return "apply_patch", "*** Begin Patch\n*** Add File: %s\n+%s\n*** End Patch\n" % (path, text)
    return {"claude": "Write", "gemini": "write_file"}[host], {"file_path": path, "content": text + "\n"}
