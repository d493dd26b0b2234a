package call

// Attribution is what an agent says of its call. The gateway cannot check any of it.
type Attribution struct {
	// User is the end user for whom it acts, Intent is why, and Session is its conversation or run.
	User    string `cbor:"1,keyasint,omitempty"`
	Intent  string `cbor:"2,keyasint,omitempty"`
	Session string `cbor:"3,keyasint,omitempty"`
}
