package mcp

import (
	"math"
	"strconv"
	"sync"
)

const progressMethod = "notifications/progress"

// progressSteps is how many of the gateway's own steps make 1. They are small so that
// a server's progress, which must be greater, seldom has to be changed.
const progressSteps = 1000

// Progress reports on a request before it has reached its server.
type Progress struct {
	token JSON
	relay func(JSON)

	mu sync.Mutex
	// reached is the last value that the client was sent. It is 0 until the gateway
	// reports, and again once the server has gone past it.
	reached float64
}

// TrackProgress returns nil unless the request has a progress token. Otherwise the envelope's
// Relay from then on keeps the server's progress above the gateway's, as the protocol requires.
func (e *Envelope) TrackProgress() *Progress {
	token := e.Request.Meta.Get("progressToken")
	if !token.Present() {
		return nil
	}
	p := &Progress{token: token, relay: e.Relay}
	e.Relay = func(message JSON) { p.relay(p.keepRising(message)) }
	return p
}

// Report tells the client what its request is waiting for.
func (p *Progress) Report(text string) {
	p.mu.Lock()
	params := JSON("{}").With(p.token, "progressToken").With(p.step(), "progress").With(Encode(text), "message")
	p.mu.Unlock()
	p.relay(newNotification(progressMethod, params))
}

func (p *Progress) keepRising(message JSON) JSON {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reached == 0 || message.method() != progressMethod || message.Get("params", "progressToken").key() != p.token.key() {
		return message
	}
	if value, _ := strconv.ParseFloat(string(message.Get("params", "progress")), 64); value <= p.reached {
		return message.With(p.step(), "params", "progress")
	}
	p.reached = 0
	return message
}

func (p *Progress) step() JSON {
	p.reached = math.Round(p.reached*progressSteps+1) / progressSteps
	return Encode(p.reached)
}
