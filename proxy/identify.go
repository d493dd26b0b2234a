package proxy

import (
	"crypto/subtle"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

// takeAccessKey has an AWS SDK name its caller as any other client would: the access key of
// its signature becomes a bearer token. The rest of a signature changes with each try.
func (x *exchange) takeAccessKey(listen string) {
	if key := request.AWSAccessKey(x.r.Header.Get("Authorization")); key != "" && x.addressedUpstream(listen).AWSKey() != nil {
		x.r.Header.Set("Authorization", "Bearer "+key)
		delete(x.r.Header, "X-Amz-Security-Token")
	}
}

// identify finds the caller, and takes its token out of the request.
func (x *exchange) identify() (request.Caller, error) {
	header := x.r.Header
	defer delete(header, wire.TokenHeader)
	if len(x.config.Agents) == 0 {
		return x.anonymous(), nil
	}
	var agent *config.Agent
	for _, value := range header["Authorization"] {
		scheme, token, _ := strings.Cut(value, " ")
		if !strings.EqualFold(scheme, "Bearer") && !strings.EqualFold(scheme, "token") {
			continue
		}
		if found := agentWith(x.config, strings.TrimSpace(token)); found != nil {
			agent = found
			delete(header, "Authorization")
		}
	}
	if tokens := header[wire.TokenHeader]; len(tokens) > 0 {
		agent = agentWith(x.config, tokens[0])
	}
	if agent == nil {
		return request.Caller{}, refusal.New(refusal.Unauthenticated, "The gateway needs this agent's token, in the Gateway-Token header or as Authorization: Bearer.")
	}
	return request.Caller{Agent: agent.Name, Tenant: agent.Tenant}, nil
}

func agentWith(cfg *config.Config, token string) *config.Agent {
	for _, agent := range cfg.Agents {
		for _, own := range agent.Tokens {
			if token != "" && subtle.ConstantTimeCompare([]byte(own.Value()), []byte(token)) == 1 {
				return agent
			}
		}
	}
	return nil
}

// anonymous tells callers apart by the credentials that they send.
func (x *exchange) anonymous() request.Caller {
	var credentials []string
	for name, values := range x.r.Header {
		if request.IsCredential(name) {
			credentials = append(credentials, name+":"+strings.Join(values, "\n"))
		}
	}
	if len(credentials) == 0 {
		return request.Caller{}
	}
	slices.Sort(credentials)
	return request.Caller{Credentials: x.proxy.guard.Digest("credentials", credentials...).String()[:32]}
}
