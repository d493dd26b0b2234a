package model

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"

	"toolgate/internal/dev/gatetest"
)

// fate is what becomes of a write that reaches the upstream.
type fate struct {
	name string
	// only is empty if both protocols can meet this fate.
	only protocol
	// applied says that the write has its effect, whatever the answer suggests.
	applied bool
	// passing says that the answer invites the same request again.
	passing bool
	answer  func(responder)
}

var (
	success       = &fate{name: "success", applied: true, answer: responder.succeed}
	trailingSlash = &fate{name: "307 to a trailing slash", answer: func(r responder) { r.status(307, "Location", r.path+"/") }}
)

var mishaps = []*fate{
	trailingSlash,
	{name: "a refusal", answer: responder.refuse},
	{name: "429", passing: true, answer: func(r responder) { r.status(429) }},
	{name: "409 with Stripe-Should-Retry", only: overHTTP, passing: true, answer: func(r responder) { r.status(409, "Stripe-Should-Retry", "true") }},
	{name: "302 after the effect", applied: true, answer: func(r responder) { r.status(302, "Location", "/thanks") }},
	{name: "307 after the effect", applied: true, answer: func(r responder) { r.status(307, "Location", "/thanks") }},
	{name: "500 before the effect", answer: func(r responder) { r.status(500) }},
	{name: "500 after the effect", applied: true, answer: func(r responder) { r.status(500) }},
	{name: "a drop before the effect", answer: func(responder) { gatetest.Drop() }},
	{name: "a drop after the effect", applied: true, answer: func(responder) { gatetest.Drop() }},
	{name: "-32602 before the effect", only: overMCP, answer: func(r responder) { r.rpcError(-32602, "Invalid params") }},
	{name: "-32042 before the effect", only: overMCP, passing: true, answer: func(r responder) { r.rpcError(-32042, "URL elicitation required") }},
	{name: "-32603 after the effect", only: overMCP, applied: true, answer: func(r responder) { r.rpcError(-32603, "Internal error") }},
	{name: "output validation after the effect", only: overMCP, applied: true, answer: func(r responder) {
		// As the TypeScript SDK words it.
		r.toolError("MCP error -32602: Output validation error: Invalid structured content for tool " + r.tool)
	}},
}

func mishapsOver(p protocol) []*fate {
	return slices.DeleteFunc(slices.Clone(mishaps), func(f *fate) bool { return f.only != "" && f.only != p })
}

func (f *fate) event(p protocol) event {
	return event(fmt.Sprintf("a write over %s met %s", p, f.name))
}

func fateEvents() (events []event) {
	for _, p := range protocols {
		for _, f := range append(mishapsOver(p), success) {
			events = append(events, f.event(p))
		}
	}
	return events
}

// dealer draws one seed's fates.
type dealer struct {
	seed      uint64
	rng       *rand.Rand
	hadMishap map[protocol]bool
}

func newDealer(seed uint64) *dealer {
	return &dealer{seed: seed, rng: rand.New(rand.NewPCG(seed, 1)), hadMishap: map[protocol]bool{}}
}

// draw lets two writes in three succeed. Seeds take turns at which mishap comes first, so a short run has them all.
func (d *dealer) draw(p protocol) *fate {
	choices := mishapsOver(p)
	switch {
	case d.rng.IntN(3) > 0:
		return success
	case d.hadMishap[p]:
		return pick(d.rng, choices...)
	}
	d.hadMishap[p] = true
	return choices[d.seed%uint64(len(choices))]
}

// responder words the upstream's answer to one request. Each answer to a write
// names its receipt, so that the oracle can tell which one an agent was given.
type responder struct {
	w       http.ResponseWriter
	path    string
	receipt string
	// rpcID, as JSON, and tool are empty over HTTP.
	rpcID, tool string
}

func (r responder) status(status int, header ...string) {
	if len(header) > 0 {
		r.w.Header().Set(header[0], header[1])
	}
	gatetest.JSON(r.w, status, fmt.Sprintf(`{"id":%q}`, r.receipt))
}

func (r responder) succeed() { r.value(fmt.Sprintf(`{"id":%q}`, r.receipt)) }

func (r responder) value(object string) {
	if r.rpcID == "" {
		gatetest.JSON(r.w, http.StatusOK, object)
		return
	}
	r.rpc("result", fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s}`, object, object))
}

func (r responder) refuse() {
	if r.rpcID == "" {
		r.status(http.StatusUnprocessableEntity)
		return
	}
	r.toolError("Not allowed")
}

func (r responder) toolError(text string) {
	r.rpc("result", fmt.Sprintf(`{"isError":true,"content":[{"type":"text","text":"%s: %s"}]}`, text, r.receipt))
}

func (r responder) rpcError(code int, message string) {
	r.rpc("error", fmt.Sprintf(`{"code":%d,"message":"%s: %s"}`, code, message, r.receipt))
}

func (r responder) rpc(member, value string) {
	gatetest.JSON(r.w, http.StatusOK, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%q:%s}`, r.rpcID, member, value))
}
