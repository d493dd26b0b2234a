package config

import (
	"fmt"
	"strings"
	"unicode"
)

// Agent is a program that calls tools under a token.
type Agent struct {
	Name   string   `yaml:"-"`
	Pos    Position `yaml:"-"`
	Token  Secret   `yaml:"token" config:"required"`
	Tenant string   `yaml:"tenant"`
	// Owner names the person who runs the agent, and so may not approve its calls,
	// except under "by: owner", where nobody else may.
	Owner string `yaml:"owner"`
}

func (a *Agent) check(d *decoder, n *node) {
	d.claimToken(a.Token, n.get("token"), fmt.Sprintf("agent %q", a.Name))
}

// claimToken makes sure that a token can be sent, and names one holder only.
func (d *decoder) claimToken(token Secret, n *node, holder string) {
	if !token.IsSet() {
		return
	}
	if token.known() && strings.ContainsFunc(token.text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
		d.rejectf(n, "the token of %s has a space or a line break in it; remove that", holder)
	}
	if first, taken := d.tokens[token.text]; taken {
		d.rejectf(n, "%s has the same token as %s; give each its own", holder, first)
		return
	}
	d.tokens[token.text] = holder
}
