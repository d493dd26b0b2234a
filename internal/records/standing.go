package records

import "time"

// PolicyInForce says since when a policy has been used, through reloads and restarts that did not change it.
type PolicyInForce struct {
	// Sum is its manifest's.
	Sum   string    `cbor:"1,keyasint"`
	Since time.Time `cbor:"2,keyasint"`
	// OrEarlier says that a version which kept no such record has used the policy too.
	OrEarlier bool `cbor:"3,keyasint,omitempty"`
}

// FailedVerification is what a check of the whole ledger found wrong.
type FailedVerification struct {
	At      time.Time `cbor:"1,keyasint"`
	Message string    `cbor:"2,keyasint"`
}
