package mcp

import (
	"slices"
	"strings"

	"toolgate/internal/call"
)

// This file is how a client is offered the page of a held call, as a URL elicitation.
// Its reply says only whether its user chose to open the page. It is dropped unread.

// offerPrefix, with a call's ID after it, names an offer: as the id of the gateway's
// request in a session, and without one as the key of its input request and as its requestState.
const offerPrefix = "gateway-approval-"

const elicitMethod = "elicitation/create"

// OpensLinks reports whether the request says that its client takes URL elicitations. A
// session's client says so in its handshake, and a stateless one in each request.
func (r *Request) OpensLinks() bool {
	return r.Message.method() == "initialize" && r.Message.Get("params", "capabilities", "elicitation", "url").Present() ||
		r.Meta.Get(capabilitiesMeta, "elicitation", "url").Present()
}

// Offer is the page of a held call, and the words that go with it.
type Offer struct {
	Call         call.ID
	URL, Message string
}

func (o Offer) name() string { return offerPrefix + string(o.Call) }

func (o Offer) params() JSON {
	return `{"mode":"url","url":` + Encode(o.URL) + `,"message":` + Encode(o.Message) + `}`
}

// Request is the offer in a session.
func (o Offer) Request() JSON {
	id := Encode(o.name())
	return newRequest(elicitMethod, o.params().With(id, "elicitationId")).With(id, "id")
}

// Completion tells a session's client that nothing is left to do on the page.
func (o Offer) Completion() JSON {
	return newNotification("notifications/elicitation/complete", JSON("{}").With(Encode(o.name()), "elicitationId"))
}

// Result is the offer to a stateless client, which then makes its call again.
func (o Offer) Result() JSON {
	request := JSON("{}").With(Encode(elicitMethod), "method").With(o.params(), "params")
	return JSON(`{"resultType":"input_required"}`).With(request, "inputRequests", o.name()).With(Encode(o.name()), "requestState")
}

// dropRepliesToOffers leaves the request as if no offer had been made. Message is "" if it was nothing but such replies.
func (r *Request) dropRepliesToOffers() {
	messages := r.Message.messages()
	count := len(messages)
	messages = slices.DeleteFunc(messages, func(m JSON) bool { return m.isResponse() && strings.HasPrefix(m.Get("id").Text(), offerPrefix) })
	switch {
	case len(messages) == 0 && count > 0:
		r.Message = ""
	case len(messages) < count:
		r.Message = array(messages)
	case r.Message.method() == callMethod:
		params := r.Message.Get("params")
		if r.AfterOffer = offerAnsweredIn(params); r.AfterOffer != "" {
			r.Message = r.Message.With(params.With("", "requestState").With("", "inputResponses"), "params")
		}
	}
}

// offerAnsweredIn returns the call whose offer a stateless retry follows, if any. A client may have left out the state, or the reply.
func offerAnsweredIn(params JSON) call.ID {
	name := params.Get("requestState").Text()
	for key := range params.Get("inputResponses").Members() {
		if name == "" && strings.HasPrefix(key, offerPrefix) {
			name = key
		}
	}
	if id, ours := strings.CutPrefix(name, offerPrefix); ours {
		return call.ID(strings.Clone(id))
	}
	return ""
}
