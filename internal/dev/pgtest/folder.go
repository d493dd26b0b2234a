package pgtest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// janitorScript waits for its input to close, which happens however the test binary ends. It then kills the
// server if that is still running, and removes the folder and the block of shared memory that a kill leaves.
const janitorScript = `trap '' INT TERM HUP QUIT
read -r _
if server=$(cat "$1/pid"); then kill -STOP "$server" && kill -KILL $(pgrep -P "$server") "$server"; fi
ipcrm -m "$(awk 'NR == 7 { print $2 }' "$1/data/postmaster.pid")"
rm -rf "$1" || { sleep 1; rm -rf "$1"; }`

// folder holds the files of one server, and belongs to the user that runs it.
type folder struct {
	path    string
	owner   owner
	janitor *exec.Cmd
	dismiss io.Closer
}

func newFolder(t TB) *folder {
	t.Helper()
	f := &folder{owner: findOwner(t)}
	var err error
	// Another user could not enter a t.TempDir.
	f.path, err = os.MkdirTemp("", "pgtest")
	check(t, err)
	f.janitor = exec.Command("sh", "-c", janitorScript, "janitor", f.path)
	f.dismiss, err = f.janitor.StdinPipe()
	check(t, err)
	check(t, f.janitor.Start())
	check(t, f.owner.give(f.path))
	return f
}

// remove may be called twice.
func (f *folder) remove(t TB) {
	t.Helper()
	if f.janitor.ProcessState == nil {
		check(t, f.dismiss.Close())
		check(t, f.janitor.Wait())
	}
}

// write creates a file, and returns its path.
func (f *folder) write(t TB, name, text string) string {
	t.Helper()
	path := filepath.Join(f.path, name)
	check(t, os.WriteFile(path, []byte(text), 0o600))
	check(t, f.owner.give(path))
	return path
}

func (f *folder) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	// Variables such as PGHOST or PGOPTIONS are meant for the developer's own server.
	cmd.Dir, cmd.Env = f.path, []string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	f.owner.runs(cmd)
	return cmd
}

// serve starts a server, and returns once its log has the text for success or one of those for failure.
// It reads the log rather than the port, where a stranger might answer.
func (f *folder) serve(t TB, cmd *exec.Cmd, success string, failures ...string) (log []byte, ready bool) {
	t.Helper()
	file, err := os.Create(filepath.Join(f.path, "log"))
	check(t, err)
	defer file.Close()
	cmd.Stdout, cmd.Stderr = file, file
	check(t, cmd.Start())
	f.write(t, "pid", strconv.Itoa(cmd.Process.Pid))
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		log, err = os.ReadFile(file.Name())
		check(t, err)
		if bytes.Contains(log, []byte(success)) {
			return log, true
		}
		for _, failure := range failures {
			if bytes.Contains(log, []byte(failure)) {
				return log, false
			}
		}
	}
	return log, false
}

// reap waits for a server that has been killed, and tells the janitor that its process ID may now be another's.
func (f *folder) reap(t TB, cmd *exec.Cmd) {
	t.Helper()
	check(t, os.Remove(filepath.Join(f.path, "pid")))
	_ = cmd.Wait() // It reports the kill.
}

func check(t TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
