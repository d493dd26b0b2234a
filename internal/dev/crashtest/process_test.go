package crashtest

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
)

var (
	prebuilt = flag.String("gateway", "", "the gateway `binary` to test, in place of building one")
	buildDir string
)

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(buildDir)
}

var binary = sync.OnceValues(func() (path string, err error) {
	if *prebuilt != "" {
		return filepath.Abs(*prebuilt)
	}
	if buildDir, err = os.MkdirTemp("", "crashtest"); err != nil {
		return "", err
	}
	path = filepath.Join(buildDir, "gateway.exe")
	if out, err := exec.Command("go", "build", "-o", path, "toolgate/cmd/gateway").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building the gateway: %w\n%s", err, out)
	}
	return path, nil
})

// install writes a config, with listeners on free ports, into a gateway's folder.
// It renames, since a running gateway watches the file.
func install(t *testing.T, dir, yaml string) {
	draft := filepath.Join(dir, "draft.yaml")
	must(t, os.WriteFile(draft, []byte("listen: 127.0.0.1:0\nadmin: {listen: 127.0.0.1:0}\n"+yaml), 0o600))
	must(t, os.Rename(draft, filepath.Join(dir, "gateway.yaml")))
}

func command(t *testing.T, dir string, args ...string) *exec.Cmd {
	path, err := binary()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Dir = dir
	return cmd
}

// process is one life of a gateway.
type process struct {
	url, adminURL string

	t      *testing.T
	cmd    *exec.Cmd
	log    tail
	exited chan struct{}
	// expected says that the test is ending the process.
	expected atomic.Bool
}

// serve starts the gateway installed in dir, and returns once it listens.
func serve(t *testing.T, dir string) *process {
	t.Helper()
	p := &process{t: t, cmd: command(t, dir, "serve", "--log-level", "warn"), exited: make(chan struct{})}
	p.cmd.Stderr = &p.log
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	must(t, p.cmd.Start())
	hung := time.AfterFunc(4*gatetest.Patience, func() { _ = p.cmd.Process.Kill() })
	for lines := bufio.NewScanner(stdout); p.adminURL == "" && lines.Scan(); {
		switch label, url, _ := strings.Cut(lines.Text(), ":"); label {
		case "Agents":
			p.url = strings.TrimSpace(url)
		case "Reviewers":
			p.adminURL = strings.TrimSpace(url)
		}
	}
	hung.Stop()
	go func() {
		defer close(p.exited)
		if err := p.cmd.Wait(); !p.expected.Load() && t.Context().Err() == nil {
			t.Errorf("a gateway ended by itself (%v):\n%s", err, p.log)
		}
	}()
	t.Cleanup(func() {
		if <-p.exited; t.Failed() && !p.expected.Load() {
			t.Logf("the log of a gateway that was still running:\n%s", p.log)
		}
	})
	if p.adminURL == "" {
		<-p.exited
		t.FailNow()
	}
	return p
}

func (p *process) signal(signal os.Signal) { must(p.t, p.cmd.Process.Signal(signal)) }

func (p *process) kill() {
	p.expected.Store(true)
	p.signal(os.Kill)
	<-p.exited
}

// tail keeps the end of what is written to it.
type tail []byte

func (l *tail) Write(p []byte) (int, error) {
	const keep = 8 << 10
	*l = append(*l, p...)
	*l = (*l)[max(0, len(*l)-keep):]
	return len(p), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
