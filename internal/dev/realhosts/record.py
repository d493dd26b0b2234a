"""record.py HOST OUT: saves the events that a host sends its hooks, and its tool list."""
import json, os, shlex, sys
import rig
rig.isolate()
host, out = sys.argv[1:3]
laptop = rig.Laptop("record-" + host)
log, p = laptop.root + "/events.jsonl", laptop.project
hook = [{"hooks": [{"type": "command", "command": "(cat; echo) >> " + shlex.quote(log)}]}]
path, names = {"claude": (".claude/settings.json", "PreToolUse PostToolUse PostToolUseFailure SessionStart"),
               "codex": (".codex/hooks.json", "PreToolUse PostToolUse SessionStart"),
               "gemini": (".gemini/settings.json", "BeforeTool AfterTool SessionStart")}[host]
settings = {"hooks": {name: hook for name in names.split()}}
if host == "gemini": settings["security"] = {"auth": {"selectedType": "gemini-api-key"}}
if host == "claude": settings["skipWebFetchPreflight"] = True
laptop.write(path, json.dumps(settings))
laptop.write("project/n.ipynb", '{"cells":[{"cell_type":"code","id":"c1","source":"1","metadata":{},"outputs":[]}],"metadata":{},"nbformat":4,"nbformat_minor":5}')

def script():
    page = laptop.model_url + "/page"
    patch = "*** Begin Patch\n*** Update File: src/a.txt\n*** Move to: src/c.txt\n@@\n-hello\n+bye\n*** Delete File: b.txt\n*** End Patch\n"
    calls = [rig.shell(host, "echo hi"), rig.shell(host, "echo no >&2; exit 3"), rig.write(host, p + "/b.txt", "new")] + {
        "claude": [("Read", {"file_path": p + "/src/a.txt"}), ("Read", {"file_path": p + "/none"}), ("Read", {"file_path": "src/a.txt"}), ("Read", {"file_path": "~/project/b.txt"}),
                   ("Edit", {"file_path": p + "/src/a.txt", "old_string": "hello", "new_string": "bye"}),
                   ("Read", {"file_path": p + "/n.ipynb"}), ("NotebookEdit", {"notebook_path": p + "/n.ipynb", "cell_id": "c1", "new_source": "2"}),
                   ("Grep", {"pattern": "bye", "path": "src"}), ("Glob", {"pattern": "**/*.txt"}), ("WebFetch", {"url": page, "prompt": "say"}),
                   ("Bash", {"command": "sleep 1", "run_in_background": True}), rig.shell(host, "cd src"), rig.shell(host, "pwd")],
        "codex": [("apply_patch", patch), ("apply_patch", patch), ("exec_command", {"cmd": "pwd", "workdir": p + "/src"}),
                  ("exec_command", {"cmd": "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: d.txt\n+d\n*** End Patch\nEOF"}),
                  ("view_image", {"path": p + "/none.png"}), ("update_plan", {"plan": [{"step": "a", "status": "pending"}]}),
                  ("exec_command", {"cmd": "sh", "tty": True, "yield_time_ms": 300}), "stdin"],
        "gemini": [("read_file", {"file_path": "src/a.txt"}), ("read_file", {"file_path": "none"}),
                   ("replace", {"file_path": "src/a.txt", "instruction": "x", "old_string": "hello", "new_string": "bye"}),
                   ("grep_search", {"pattern": "bye", "dir_path": "src"}), ("glob", {"pattern": "**/*.txt"}), ("list_directory", {"dir_path": "src"}),
                   ("read_many_files", {"include": ["src/*.txt"]}), ("web_fetch", {"prompt": "summarise " + page}), ("google_web_search", {"query": "x"}),
                   ("run_shell_command", {"command": "pwd", "dir_path": "src"})]}[host]
    result = ""
    for call in calls:
        if call == "stdin":
            call = "write_stdin", {"session_id": int(result.split("session ID ")[1].split("\\")[0]), "chars": "echo typed; exit\n"}
        result = yield call
        print(host, call[0], "->", result[:200])

model = laptop.run(host, script(), {"codex": ["--dangerously-bypass-hook-trust"], "claude": ["--allowedTools", "Grep,Glob"]}.get(host, []))
os.makedirs(out, exist_ok=True)
json.dump(model.tools, open(out + "/tools.json", "w"), indent=1)
for i, line in enumerate(l for l in open(log) if l.strip()):
    event = json.loads(line)
    open("%s/%02d-%s-%s.json" % (out, i, event["hook_event_name"], event.get("tool_name", "")), "w").write(line)
print([t.get("name", t.get("type")) for t in model.tools])
