package records

import (
	"time"

	"toolgate/internal/call"
)

// OpenWindows stands for all the default dedupe windows that one caller has opened
// at one upstream since its last successful write there.
type OpenWindows struct {
	// Mark is the WindowMark of their calls: the ID of the first.
	Mark call.ID `cbor:"1,keyasint"`
	// SweepAt is long after the last of them has ended by itself.
	SweepAt time.Time `cbor:"2,keyasint"`
	// ClosedBefore is the place of the newest unknown write that has since turned out to have run.
	ClosedBefore call.Place `cbor:"3,keyasint,omitempty"`
}
