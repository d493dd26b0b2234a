//go:build unix

package main

import (
	"os/exec"
	"syscall"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	gateway := func(ts *testscript.TestScript) *exec.Cmd {
		stored, _ := servers.Load(ts)
		return stored.(*exec.Cmd)
	}
	// freeze stops the gateway's process, and thaw lets it go on.
	for name, signal := range map[string]syscall.Signal{"freeze": syscall.SIGSTOP, "thaw": syscall.SIGCONT} {
		scriptCommands[name] = func(ts *testscript.TestScript, _ bool, _ []string) { ts.Check(gateway(ts).Process.Signal(signal)) }
	}
	// ended waits for a gateway that has said why it ends, which must be with a run-time error.
	scriptCommands["ended"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		if err := gateway(ts).Wait(); gateway(ts).ProcessState.ExitCode() != exitRuntime {
			ts.Fatalf("the gateway ended with %v", err)
		}
	}
}
