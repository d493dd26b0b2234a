package config

import "net/http"

// Refusal shapes the gateway's own answers on an upstream's routes.
type Refusal struct {
	// Status replaces each answer's own.
	Status int `yaml:"status" config:"status"`
	// Body replaces the problem document. Its strings are templates.
	Body *Node `yaml:"body"`
}

func (r *Refusal) check(d *decoder, n *node) {
	if len(n.pairs) == 0 {
		d.rejectf(n, "refusal changes nothing; add a status or a body")
	}
	switch class := r.Status / 100; {
	case class == 1, class == 3, r.Status == http.StatusNoContent, r.Status == http.StatusResetContent:
		d.rejectf(n.get("status"), "a client reads no body with status %d, and so would not learn why it was refused; use 200, a 4xx or a 5xx", r.Status)
	case class == 2 && !n.has("body"):
		d.rejectf(n.get("status"), `a client takes status %d for success unless the body says otherwise; add one in the service's own shape, such as body: {ok: false, error: "{{detail}}"}`, r.Status)
	}
	if r.Body != nil && r.Body.Shape == ScalarShape {
		d.rejectf(n.get("body"), `write the body as YAML, as in {error: "{{detail}}"}; it is sent as JSON`)
	}
}
