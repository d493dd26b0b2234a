package proxy

import (
	"bytes"

	"toolgate/internal/request"
)

// keepTokensBack takes the caller's tokens out of its request, before anything is judged,
// stored or sent. It refuses a request from which they cannot be taken.
func (x *exchange) keepTokensBack() error {
	tokens := x.callersTokens()
	if tokens == nil {
		return nil
	}
	req, said := &x.in.Request, x.in.Attribution
	if err := tokens.Refuse("saga, user, intent or session", x.in.Saga, said.User, said.Intent, said.Session); err != nil {
		x.in.Saga = "" // the log and the ledger would have it
		return err
	}
	sent := *req
	if err := tokens.TakeFromHead(req); err != nil {
		return err
	}
	if tokens.MayBeInBody(req) {
		if err := x.takeFromBody(tokens); err != nil {
			return err
		}
	}
	if x.in.Taken = request.TakenFrom(&sent, req); !bytes.Equal(sent.Body, req.Body) {
		x.in.Lease.Count(int64(len(req.Body))) // it is a copy, and may have been inflated
	}
	return nil
}

func (x *exchange) takeFromBody(tokens request.Tokens) error {
	req := &x.in.Request
	if err := x.in.Lease.TakeTurnToParse(x.r.Context(), req.Header["Content-Encoding"] != nil); err != nil {
		return err
	}
	defer x.in.Lease.EndTurn()
	return tokens.TakeFromBody(req, request.Limits{Body: int64(x.config.Limits.Body), Nesting: x.config.Limits.Nesting})
}

// callersTokens is nil for an anonymous caller.
func (x *exchange) callersTokens() (tokens request.Tokens) {
	if agent := x.config.Agents[x.in.Caller.Agent]; agent != nil {
		for _, token := range agent.Tokens {
			tokens = append(tokens, token.Value())
		}
	}
	return tokens
}
