package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// BenchmarkPassedHook times the installed command as a host runs it, from the start of
// its shell to its exit, against a gateway with the config of "init --coding". It builds
// the program, since a test binary starts more slowly.
func BenchmarkPassedHook(b *testing.B) {
	home := b.TempDir()
	program, config := filepath.Join(home, "gateway"), filepath.Join(home, "gateway.yaml")
	inHome := func(program string, args ...string) *exec.Cmd {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"HOME=" + home}
		return cmd
	}
	run := func(b *testing.B, cmd *exec.Cmd) {
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", cmd.Args, err, out)
		}
	}
	run(b, exec.Command("go", "build", "-o", program, "."))
	run(b, inHome(program, "init", "--coding", "-c", config))

	serve := inHome(program, "serve", "-c", config, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
	announced, err := serve.StdoutPipe()
	if err == nil {
		err = serve.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _, _ = serve.Process.Kill(), serve.Wait() }()
	line, _ := bufio.NewReader(announced).ReadString('\n')
	url := strings.TrimSpace(strings.TrimPrefix(line, "Agents:"))
	run(b, inHome(program, "hook", "install", "claude", "--url", url, "--token-file", besideConfig(config, tokenExtension)))
	settings, err := os.ReadFile(filepath.Join(home, ".claude", "settings.json"))
	if err != nil {
		b.Fatal(err)
	}
	command := gjson.GetBytes(settings, "hooks.PreToolUse.0.hooks.0.command").Str

	for _, tool := range []struct{ name, input string }{
		{"Bash", `{"command": "go test ./... 2>&1 | tail -20"}`},
		{"Read", `{"file_path": "/project/main.go"}`},
	} {
		b.Run(tool.name, func(b *testing.B) {
			var times []time.Duration
			for b.Loop() {
				hook := inHome("sh", "-c", command)
				hook.Stdin = strings.NewReader(fmt.Sprintf(`{"hook_event_name": "PreToolUse", "session_id": "s", "cwd": "/project", "tool_name": %q, "tool_input": %s, "tool_use_id": "%d"}`,
					tool.name, tool.input, time.Now().UnixNano()))
				start := time.Now()
				run(b, hook)
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
