package config

import "time"

// Size is a number of bytes, written as 10MiB or 512KB.
type Size int64

// Limits bound what one caller can make the gateway keep or wait for.
type Limits struct {
	// Body bounds a request body, before and after decompression. Default 10MiB.
	Body Size `yaml:"body" default:"10MiB"`
	// Nesting bounds the depth of a JSON or form body. Default 100.
	Nesting int `yaml:"nesting" default:"100"`
	// Answer bounds an answer kept for replay. Default 1MiB.
	Answer Size `yaml:"answer" default:"1MiB"`
	// Holds bounds one caller's pending holds. Default 1000.
	Holds int `yaml:"holds" default:"1000"`
	// Memory bounds all request bodies in memory together. Default 256MiB.
	Memory Size `yaml:"memory" default:"256MiB"`
	// HeaderTimeout is the time to send a request's headers. Default 10s.
	HeaderTimeout time.Duration `yaml:"header_timeout" default:"10s"`
	// BodyTimeout is the time to send a request's body. Default 1m.
	BodyTimeout time.Duration `yaml:"body_timeout" default:"1m"`
}

func (l *Limits) check(d *decoder, n *node) {
	if l.Memory < l.Body {
		d.addf(n.line, "limits.memory is less than limits.body, so the largest body could never be read; raise memory or lower body")
	}
}
