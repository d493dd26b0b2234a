package config

import (
	"net/http"
	"strings"
)

// Undo is "none", one action or a list of them.
type Undo struct {
	// Actions is empty for "none": the write needs no undoing.
	Actions []UndoAction
}

// UndoAction is one compensating request.
type UndoAction struct {
	Request `yaml:",inline"`
	// If restricts the action to the steps that this condition matches.
	If *Condition `yaml:"if"`
	// Done lists further statuses that count as success.
	Done []int `yaml:"done" config:"empty,status"`
	// Repeatable defaults to true for PUT and DELETE, else to its upstream's.
	Repeatable bool `yaml:"repeatable"`
	// Overwrite restores before.* fields even if they have changed since the write.
	Overwrite bool `yaml:"overwrite"`
}

func (u *Undo) decode(d *decoder, n *node, f field) bool {
	if n.shape == ScalarShape && !strings.Contains(n.text, "/") {
		if n.text != "none" {
			d.rejectf(n, `undo %q is unknown; write "none", a request such as "DELETE /orders/{{response.id}}", or a list of requests`, n.text)
		}
		return n.text == "none"
	}
	if n.shape == ListShape && len(n.items) == 0 {
		d.rejectf(n, `undo is empty; add a request, or write "undo: none" if the write needs no undoing`)
		return false
	}
	return d.into(&u.Actions, &node{shape: ListShape, line: n.line, items: n.elements()}, f.key) && len(u.Actions) > 0
}

func (a *UndoAction) check(d *decoder, n *node) {
	a.complete(d, n)
	if n.has("repeatable") {
		return
	}
	upstream := d.config.Upstreams[a.Upstream]
	a.Repeatable = a.method() == http.MethodPut || a.method() == http.MethodDelete || upstream != nil && upstream.Repeatable.Allowed
}
