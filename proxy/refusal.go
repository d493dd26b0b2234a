package proxy

import (
	"net/http"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/internal/wire"
)

// This file gives the gateway's own answers the shape that an upstream's `refusal` asks for.

// addressedUpstream finds the upstream of a request that was refused before it was routed.
// It is nil for the gateway's own routes, whose answers keep their shape.
func (x *exchange) addressedUpstream(listen string) *config.Upstream {
	_, path, _ := cutSagaURL(x.r.URL.EscapedPath())
	if strings.HasPrefix(path, ownPrefix) {
		return nil
	}
	upstream, _ := x.config.Route(listen, hostName(x.r.Host), path)
	return upstream
}

// refusalShape is zero where nothing is to change.
func (x *exchange) refusalShape() config.Refusal {
	if x.upstream == nil || x.upstream.Refusal == nil {
		return config.Refusal{}
	}
	return *x.upstream.Refusal
}

// shapedStatus is the status with which a problem is sent. An answer to a HEAD is never
// given a 2xx, since it has no body to say that it is a refusal.
func (x *exchange) shapedStatus(problem wire.Problem) int {
	status := x.refusalShape().Status
	if status == 0 || status < http.StatusMultipleChoices && x.r.Method == http.MethodHead {
		return problem.Status
	}
	return status
}

// shapedResponse is an answer whose body says what the problem does.
func (x *exchange) shapedResponse(status int, header http.Header, problem wire.Problem) *http.Response {
	if status == http.StatusUnauthorized && header.Get("WWW-Authenticate") == "" {
		header.Set("WWW-Authenticate", challenge)
	}
	if problem.Error.Code == refusal.Unauthenticated && x.asksToRegister() {
		return jsonResponse(status, header, oauthError{Code: "access_denied", Description: problem.Detail + noOAuth})
	}
	if shape := x.refusalShape().Body; shape != nil {
		template, _ := request.CompileRefusal(*shape) // a config with problems does not come into force
		body, err := template.Render(request.RefusalFields{Detail: problem.Detail, Title: problem.Title, Code: problem.Error.Code, Status: problem.Status})
		if err == nil {
			response := inMemory(status, header, append(body, '\n'))
			wire.SetJSONHeaders(response.Header)
			return response
		}
		x.proxy.log.Error().Err(err).Str("upstream", x.upstream.Name).Msg("the body of refusal cannot be filled in")
		status = problem.Status // only that body would have made a 2xx a refusal
	}
	return jsonResponse(status, header, problem)
}

// challenge goes with every 401, as RFC 9110 asks. It names no resource_metadata, since there is no OAuth server to find.
const challenge = `Bearer realm="toolgate"`

const noOAuth = " It has no OAuth sign-in: put the token among the headers of the MCP client's entry for this server."

// oauthError is the only shape in which an OAuth client shows an error's text (RFC 6749, section 5.2).
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

// asksToRegister recognises the last step of an MCP client that has met a 401, has looked for
// an OAuth server in vain, and now tries to register at the default address.
func (x *exchange) asksToRegister() bool {
	return x.r.Method == http.MethodPost && x.r.URL.Path == "/register" && (x.upstream == nil || x.upstream.Protocol == config.MCP)
}
