package records

import (
	"time"

	"toolgate/approvals"
	"toolgate/internal/request"
)

// Session is a reviewer's sign-in. It has no rights in it: those are read from
// the config at each request.
type Session struct {
	Identity Identity `cbor:"1,keyasint"`
	// Basis is a digest of the password or the setting that the sign-in trusted.
	Basis     request.Digest `cbor:"2,keyasint"`
	CreatedAt time.Time      `cbor:"3,keyasint"`
	ExpiresAt time.Time      `cbor:"4,keyasint"`
}

// Identity is who a sign-in has shown a person to be.
type Identity struct {
	Origin approvals.Origin `cbor:"1,keyasint"`
	// Name is the reviewer's in the config, or the one that the provider gave.
	Name string `cbor:"2,keyasint,omitempty"`
	// Groups are those that the provider gave.
	Groups []string `cbor:"3,keyasint,omitempty"`
}

// RecentTries counts tries at a password. Each try moves ForgottenAt later.
type RecentTries struct {
	ForgottenAt time.Time `cbor:"1,keyasint"`
}
