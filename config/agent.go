package config

import (
	"fmt"
	"reflect"
	"strings"
	"unicode"
)

// Agent is a program that calls tools under a token.
type Agent struct {
	Name string   `yaml:"-"`
	Pos  Position `yaml:"-"`
	// Tokens has the agent's token, or a list of them while one replaces another.
	Tokens Tokens `yaml:"token" config:"required"`
	Tenant string `yaml:"tenant"`
	// Owner names the person who runs the agent, and so may not approve its calls,
	// except under "by: owner", where nobody else may.
	Owner string `yaml:"owner"`
}

// Tokens are written as one token, or as a list. Each names the same agent.
type Tokens []Secret

// decode differs from that of other lists in that a token standing alone may have a comma in it.
func (t *Tokens) decode(d *decoder, n *node, f field) bool {
	for _, item := range n.elements() {
		var token Secret
		if d.value(reflect.ValueOf(&token).Elem(), item, f) {
			*t = append(*t, token)
		}
	}
	return d.filled(len(n.elements()), n, f)
}

func (a *Agent) check(d *decoder, n *node) {
	for _, token := range a.Tokens {
		d.claimToken(token, n.get("token"), fmt.Sprintf("agent %q", a.Name))
	}
}

// claimToken makes sure that a token can be sent, and names one holder only.
func (d *decoder) claimToken(token Secret, n *node, holder string) {
	if !token.IsSet() {
		return
	}
	if token.known() && strings.ContainsFunc(token.text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		d.rejectf(n, "the token of %s has a space or a line break in it; remove that", holder)
	}
	if first, taken := d.tokens[token.text]; taken && first != holder {
		d.rejectf(n, "%s has the same token as %s; give each its own", holder, first)
		return
	}
	d.tokens[token.text] = holder
}
