package records

import (
	"time"

	"toolgate/internal/call"
)

// WalkProgress is how far retention has walked through the calls, oldest first.
type WalkProgress struct {
	// Passed has the last call that was looked at for its key, for its bodies, and for
	// itself. An earlier one that still has these has a SweepAt.
	Passed [3]call.ID `cbor:"1,keyasint"`
	// Periods are the three periods of retention that every due time allows for.
	Periods [3]time.Duration `cbor:"2,keyasint"`
}
