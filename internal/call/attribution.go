package call

// Attribution is what an agent says of its call. The gateway cannot check any of it.
type Attribution struct {
	// User is the end user for whom it acts, Intent is why, and Session is its conversation or run.
	User    string `cbor:"1,keyasint,omitempty"`
	Intent  string `cbor:"2,keyasint,omitempty"`
	Session string `cbor:"3,keyasint,omitempty"`
	// SessionKey is a keyed digest of the caller and Session, under which the store lists
	// the session's calls. It is set when the call is stored, and only if it has a Session.
	SessionKey string `cbor:"4,keyasint,omitempty"`
}
