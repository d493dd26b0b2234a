//go:build !unix

package pgtest

import (
	"os/exec"
)

type owner struct{}

func findOwner(t TB) owner {
	t.Skip("tests start PostgreSQL only on Unix")
	return owner{}
}

func (owner) give(string) error { return nil }

func (owner) runs(*exec.Cmd) {}

// Kill has nothing to end, since no server starts here.
func (s *Server) Kill() {}
