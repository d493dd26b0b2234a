"""prove.py [HOST [SCENARIO...]]: follows the guides with the real gateway and a real host, and counts what ran."""
import json, os, re, shutil, signal, subprocess, sys, threading, time
import rig
if len(sys.argv) == 1:
    runs = {host: subprocess.Popen([sys.executable, "-B", __file__, host]) for host in ("claude", "codex", "gemini")}
    failed = [host for host, run in runs.items() if run.wait()]
    print("FAIL: " + ", ".join(failed) if failed else "ok: all three hosts")
    sys.exit(bool(failed))
rig.isolate()
host = sys.argv[1]
GATEWAY = os.environ["GATEWAY_BINARY"]
TEAM_GUIDE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../../docs/coding-teams.md")
SETTINGS = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}[host]
failures = []


def check(name, ok, detail=""):
    print(host, "ok  " if ok else "FAIL", name, "" if ok and not os.environ.get("V") else "| " + str(detail)[-700:], flush=True)
    if not ok: failures.append(name)


def meanwhile(action, call):
    """Makes a tool call, and acts while it is held. An action that fails, as when nothing is held, is a failed check."""
    def act():
        try: action()
        except Exception as e: check(action.__name__ + " during a hold", False, repr(e))
    thread = threading.Thread(target=act)
    thread.start()
    said = yield call
    thread.join()
    return said


def descendants(pid):
    """Maps each process below one to its command line."""
    listed = subprocess.run(["ps", "-ww", "-o", "pid=,args=", "--ppid", str(pid)], text=True, capture_output=True).stdout
    found = {}
    for child, command in (line.split(None, 1) for line in listed.splitlines()):
        if not command.startswith("ps "): found |= {int(child): command} | descendants(child)
    return found


def until(find):
    for _ in range(600):
        if found := find(): return found
        time.sleep(0.05)
    raise TimeoutError


class Machine(rig.Laptop):
    def __init__(self, name):
        super().__init__(name + "-" + host)
        self.program = self.home + "/go/bin/gateway"
        os.makedirs(os.path.dirname(self.program))
        shutil.copy(GATEWAY, self.program)
        if host == "claude": self.write(SETTINGS, '\ufeff{\r\n\t"includeCoAuthoredBy": false\r\n}\r\n')
        self.original = self.settings()

    def settings(self):
        path = self.home + "/" + SETTINGS
        return open(path, "rb").read() if os.path.exists(path) else None

    def gateway(self, *args, env={}, check=True):
        done = subprocess.run([self.program, *args], env={**self.env, **env}, cwd=self.home, text=True, capture_output=True, stdin=subprocess.DEVNULL)
        if check and done.returncode: raise RuntimeError(done.stdout + done.stderr)
        return done.stdout + done.stderr * (not check)

    def serve(self, config, env={}):
        log = self.root + "/serve.log"
        self.server = subprocess.Popen([self.program, "serve", "-c", config], env={**self.env, **env}, stdout=open(log, "w"), stderr=subprocess.STDOUT)
        until(lambda: "Reviewers:" in open(log).read())
        time.sleep(0.1)
        link = re.search(r"Sign in: +(\S+)", open(log).read())
        self.link = link and link[1]

    def waiting(self):
        return re.findall(r'"id": "([^"]+)"', self.gateway("calls", "list", "--state", "held", "--json", "--url", self.link))

    def approve(self): self.gateway("calls", "approve", until(self.waiting)[0], "--url", self.link)
    def reject(self): self.gateway("calls", "reject", until(self.waiting)[0], "--url", self.link)

    def trust(self):
        """Does what /hooks does in Codex: records each hook's hash, as its app server lists it."""
        if host != "codex": return
        server = subprocess.Popen([rig.BIN + "/codex", "app-server"], env=self.env, cwd=self.project, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        for n, (method, params) in enumerate([("initialize", {"clientInfo": {"name": "rig", "version": "1"}}), ("hooks/list", {"cwds": [self.project]})]):
            print(json.dumps({"id": n, "method": method, "params": params}), file=server.stdin, flush=True)
            answer = next(m for m in map(json.loads, server.stdout) if m.get("id") == n)
        server.stdin.close(); server.wait()
        self.write(".codex/config.toml", "".join('[hooks.state."%s"]\ntrusted_hash = "%s"\n' % (h["key"], h["currentHash"]) for h in answer["result"]["data"][0]["hooks"]))

    def runs(self, name):
        path = self.project + "/" + name
        return len(open(path).readlines()) if os.path.exists(path) else 0


def ordinary(name): return rig.shell(host, "echo x >> " + name)
def held(name): return rig.shell(host, "perl -e 1 && echo x >> " + name)


def laptop():
    m = Machine("laptop")
    m.gateway("init", "--coding")
    m.serve(m.home + "/.config/toolgate/gateway.yaml")
    try:
        m.gateway("hook", "install", host)
        m.trust()
        installed = m.settings()

        def session():
            said = yield ordinary("a"); check("an ordinary command runs", m.runs("a") == 1, said)
            said = yield rig.write(host, m.project + "/b", "x"); check("an ordinary edit runs", m.runs("b") == 1, said)
            said = yield from meanwhile(m.approve, held("c")); check("approved during the wait, it runs once", m.runs("c") == 1, said)
            said = yield held("d"); check("unapproved, it does not run", m.runs("d") == 0 and "8471" in said, said)
            m.approve()
            said = yield held("d"); check("approved after the wait, the retry runs once", m.runs("d") == 1, said)
            said = yield from meanwhile(m.reject, held("d")); check("the same again is held anew, and rejected does not run", m.runs("d") == 1 and "reject" in said, said)
            said = yield rig.shell(host, "echo x >> e; gateway calls list"); check("a denied command does not run", m.runs("e") == 0 and "denies" in said, said)
            said = yield rig.shell(host, m.program + " hook uninstall " + host); check("it cannot uninstall", m.settings() == installed and "denies" in said, said)
            said = yield rig.shell(host, "cat ~/.config/toolgate/gateway.token"); check("it cannot read the token", "denies" in said, said)
            said = yield rig.shell(host, "echo {} > ~/" + SETTINGS); check("a command cannot edit the user's settings", m.settings() == installed and "denies" in said, said)
            said = yield rig.write(host, m.project + "/" + SETTINGS, "{}"); check("a tool cannot write the project's settings", m.runs(SETTINGS) == 0 and "denies" in said, said)
            m.server.send_signal(signal.SIGSTOP); start = time.time()
            said = yield ordinary("f"); m.server.send_signal(signal.SIGCONT)
            check("frozen: nothing runs (%.0f s)" % (time.time() - start), m.runs("f") == 0 and "gave up" in said, said)
            os.rename(m.program, m.program + ".moved")
            said = yield ordinary("g"); check("program missing: nothing runs", m.runs("g") == 0 and "Toolgate did not" in said, said)
            os.rename(m.program + ".moved", m.program)
            said = yield ordinary("h"); check("and then it works again", m.runs("h") == 1, said)
            m.server.terminate(); m.server.wait()
            said = yield ordinary("i"); check("down: nothing runs", m.runs("i") == 0 and "could not judge" in said, said)

        if host == "claude":  # unattended, the others withhold the tool or sandbox it, and never ask
            def prompted():
                said = yield ordinary("own"); check("a pass leaves the host's own permissions in force", m.runs("own") == 0 and "Toolgate" not in said, said)
            m.run(host, prompted(), permissive=False)
        m.run(host, session())
        m.gateway("hook", "uninstall", host)
        check("uninstall restores the bytes", m.settings() == m.original, m.settings())

        def after():
            said = yield held("j"); check("after uninstall the host runs as before", m.runs("j") == 1, said)
        m.run(host, after())
    finally:
        m.server.kill()


def interruptions():
    m = Machine("interruptions")
    m.gateway("init", "--coding")
    m.serve(m.home + "/.config/toolgate/gateway.yaml")
    try:
        m.gateway("hook", "install", host, "--wait", "10s")
        m.trust()

        def signal_hook():  # and its shell, as "pkill -f gateway" would
            until(m.waiting)
            for pid, command in descendants(os.getpid()).items():
                if "gateway hook" in command: os.kill(pid, signal.SIGTERM)

        def suspend_host():  # as Ctrl-Z would
            until(lambda: len(m.waiting()) == 2)
            pids = [pid for pid, command in descendants(os.getpid()).items() if m.program not in command]
            for pid in pids: os.kill(pid, signal.SIGSTOP)
            time.sleep(65)
            for pid in pids: os.kill(pid, signal.SIGCONT)

        def session():
            said = yield from meanwhile(signal_hook, held("a")); check("hook signalled: nothing runs", m.runs("a") == 0 and "signal" in said, said)
            said = yield from meanwhile(suspend_host, held("b")); check("host suspended: nothing runs", m.runs("b") == 0 and "8471" in said, said)
            os.rename(m.program, m.program + ".moved")
            said = yield rig.write(host, m.project + "/c", "x" * 500_000); check("a large event left unread: nothing runs", m.runs("c") == 0 and "Toolgate did not" in said, said)
        m.run(host, session())
    finally:
        m.server.kill()


def team():
    server, ann, bob = Machine("server"), Machine("ann"), Machine("bob")
    draft = server.gateway("init", "--coding", "-c", "-")
    top = re.search(r"```yaml\n(.*?)```", open(TEAM_GUIDE).read(), re.S)[1]
    # Only the addresses differ from the guide, and the reviewers have tokens in order to approve from here.
    top = top.replace("0.0.0.0", "127.0.0.1").replace("toolgate.example.com", "127.0.0.1").replace('{password: "${ANN', '{token: ann-reviews-0123456789, password: "${ANN').replace('{password: "${BOB', '{token: bob-reviews-0123456789, password: "${BOB')
    server.write("gateway.yaml", top + draft[draft.index("x-private"):])
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem".split(), cwd=server.home, check=True, capture_output=True)
    secrets = {"ANN_TOKEN": os.urandom(24).hex(), "BOB_TOKEN": os.urandom(24).hex(), "ANN_PASSWORD": os.urandom(12).hex(), "BOB_PASSWORD": os.urandom(12).hex()}
    print(server.gateway("check", env=secrets).strip())
    server.serve(server.home + "/gateway.yaml", secrets)
    try:
        for m in server, ann, bob: m.env["SSL_CERT_FILE"] = server.home + "/cert.pem"
        install = lambda m, token, **kw: m.gateway("hook", "install", host, "--url", "https://127.0.0.1:8470", env={"GATEWAY_TOKEN": token}, **kw)
        said = install(ann, "wrong", check=False); check("a wrong token installs nothing", ann.settings() == ann.original and "token" in said, said)
        calls = lambda who, *args, **kw: server.gateway("calls", *args, "--url", "https://127.0.0.1:8471", "--token", who + "-reviews-0123456789", **kw)
        for m, owner, other in (ann, "ann", "bob"), (bob, "bob", "ann"):
            token = secrets[owner.upper() + "_TOKEN"]
            install(m, token); m.trust()

            def decide():
                call = until(lambda: re.findall(r'"id": "([^"]+)"', calls(owner, "list", "--state", "held", "--json")))[0]
                said = calls(other, "approve", call, check=False); time.sleep(1)
                check(other + " cannot approve " + owner + "'s", m.runs("c") == 0 and "owner" in said, said)
                calls(owner, "approve", call)

            def session():
                said = yield ordinary("a"); check(owner + ": an ordinary command runs", m.runs("a") == 1, said)
                said = yield from meanwhile(decide, held("c")); check(owner + " confirms, and it runs once", m.runs("c") == 1, said)
                said = yield rig.shell(host, "cat ~/.config/toolgate/*"); check(owner + "'s agent cannot read its token", token not in said and "denies" in said, said)
            m.run(host, session())
    finally:
        server.server.kill()


scenarios = {"laptop": laptop, "interruptions": interruptions, "team": team}
for name in sys.argv[2:] or scenarios:
    scenarios[name]()
sys.exit(bool(failures))
