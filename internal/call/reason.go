package call

// Reason is one cause of a call's risk.
type Reason struct {
	// Code is the rule's reason, such as LARGE_CHARGE.
	Code    string `cbor:"1,keyasint"`
	Message string `cbor:"2,keyasint,omitempty"`
	// Evidence holds the values that made the rule match.
	Evidence []Evidence `cbor:"3,keyasint,omitempty"`
	// Remedy is set for a finding, whose Message names the part of the call that caused it.
	Remedy Remedy `cbor:"4,keyasint,omitempty"`
}

// Remedy is what an agent may do about a finding.
type Remedy string

const (
	// DoWithout is for a part that the policy objects to, such as a table or an address.
	DoWithout Remedy = "do_without"
	// Correct is for a mistake, such as a typo. A call has such reasons only if nothing but mistakes denies it.
	Correct Remedy = "correct"
	// NoRemedy is for a finding that names no part, or without which the call would fare no better.
	NoRemedy Remedy = "none"
)

// Evidence is one value that a rule read.
type Evidence struct {
	// Field is concrete: body.items.2.amount, not body.items.#.amount.
	Field string `cbor:"1,keyasint"`
	// Value is for display: shortened, and masked if the field is redacted.
	Value string `cbor:"2,keyasint,omitempty"`
}

// ReasonCodes lists the codes of reasons, in their order.
func ReasonCodes(reasons []Reason) []string {
	codes := make([]string, len(reasons))
	for i, reason := range reasons {
		codes[i] = reason.Code
	}
	return codes
}
