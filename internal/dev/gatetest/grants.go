package gatetest

import "fmt"

// Grant approves a call with the offer of a grant, which is a JSON object.
func (g *Gateway) Grant(reviewer, id, offer string) Answer {
	return g.decide(reviewer, id, "approve", `"grant":`+offer)
}

// Amend makes a counter-offer, whose changes are a JSON object.
func (g *Gateway) Amend(reviewer, id, changes string) Answer {
	return g.decide(reviewer, id, "amend", `"changes":`+changes)
}

func (g *Gateway) decide(reviewer, id, action, members string) Answer {
	fingerprint := g.Admin(reviewer, "GET /calls/"+id, "").Get("fingerprint")
	return g.Admin(reviewer, "POST /calls/"+id+"/"+action, fmt.Sprintf(`{"fingerprint":%q,%s}`, fingerprint, members))
}
