package config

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
}
