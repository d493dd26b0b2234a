package approvals

import "time"

// Offer is the terms on which a reviewer would let later calls like the one that they approve pass.
type Offer struct {
	For   time.Duration `cbor:"1,keyasint"`
	Calls int           `cbor:"2,keyasint"`
	// Session keeps it to the approved call's session.
	Session bool `cbor:"3,keyasint,omitempty"`
	// Vary has the fields that may differ from the approved call's, sorted.
	Vary []string `cbor:"4,keyasint,omitempty"`
}
