package config

import (
	"reflect"
	"time"
)

// Mode says whether verdicts are acted on.
type Mode string

const (
	// Enforce acts on the verdict: the call is passed, held or denied.
	Enforce Mode = "enforce"
	// Shadow records the verdict and forwards the call.
	Shadow Mode = "shadow"
)

// Handling is what a tool inherits from its upstream. After loading, a tool's
// fields hold the values in force.
type Handling struct {
	// Mode defaults to enforce.
	Mode Mode `yaml:"mode" default:"enforce"`
	// Repeatable says that a write sent again under the same key is harmless: true for retention.keys after its first send, or a duration.
	Repeatable Repeatable `yaml:"repeatable"`
	// Outcome overrides what the status says.
	Outcome     Outcome     `yaml:"outcome"`
	Idempotency Idempotency `yaml:"idempotency"`
}

// Repeatable is written as true, as false, or as the time for which the upstream remembers a key.
type Repeatable struct {
	Allowed bool
	// Within counts from the first send. It is 0 where retention.keys applies.
	Within time.Duration
}

// Outcome has the conditions on an answer that decide how a write ended.
type Outcome struct {
	Succeeded *Condition `yaml:"succeeded"`
	Failed    *Condition `yaml:"failed"`
	Unknown   *Condition `yaml:"unknown"`
	NotSent   *Condition `yaml:"not_sent"`
}

// Idempotency says how retries are recognised.
type Idempotency struct {
	// Required refuses a write that has no Idempotency-Key.
	Required bool `yaml:"required"`
	// Dedupe is the window in which identical requests share one call.
	// Default (nil): 10m for a call that was held, and 0s for others.
	Dedupe *time.Duration `yaml:"dedupe" config:"zero"`
}

func (Mode) choices() []string { return names(Enforce, Shadow) }

// prepare drops the conditions inherited from the upstream. A tool's outcome
// replaces all of them, since they are written to work as a set.
func (o *Outcome) prepare(_ *decoder, n *node) *node {
	*o = Outcome{}
	return n
}

func (r *Repeatable) decode(d *decoder, n *node, f field) bool {
	var text string
	if !d.value(reflect.ValueOf(&text).Elem(), n, f) {
		return false
	}
	if value := typedAs(text); value.Kind == Bool {
		*r = Repeatable{Allowed: value.Text == "true"}
		return true
	}
	within, err := ParseDuration(text)
	if err != nil || within == 0 {
		d.rejectf(n, "%s %q is not true, false or a duration such as 12h", f.key, n.text)
		return false
	}
	*r = Repeatable{Allowed: true, Within: within}
	return true
}
