package records

import (
	"time"

	"toolgate/internal/request"
)

// Workspace is the folder in which a coding agent's session began.
type Workspace struct {
	Folder  string    `cbor:"1,keyasint"`
	SweepAt time.Time `cbor:"2,keyasint"`
}

// HookID names one run of a tool in a caller's session, by the reference that the host's events give it.
func (d *Digester) HookID(caller request.Caller, session, ref string) string {
	return ID(d.of("hook", caller.ID(), session, ref))
}
