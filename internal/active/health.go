package active

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"toolgate/config"
	"toolgate/internal/request"
)

// healthCaller is whose share of a stdio server a health read uses. No agent can have its name.
var healthCaller = request.Caller{Credentials: "health"}

// CheckHealth makes an upstream's `breaker.health` read, and returns an error unless that succeeds.
func (s *Setup) CheckHealth(ctx context.Context, up *config.Upstream) error {
	req, err := healthRequest(up)
	if err != nil {
		return err
	}
	answer, err := s.FetchRead(ctx, healthCaller, req, "")
	switch {
	case err != nil:
		return err
	case answer.Status/100 == 2:
		return nil
	case req.MCP != "":
		return errors.New("the server answered with an error")
	default:
		return fmt.Errorf("the status was %d", answer.Status)
	}
}

func healthRequest(up *config.Upstream) (*request.Request, error) {
	health := up.Breaker.Health
	if method, address := health.Target(); address != nil {
		return &request.Request{Upstream: up.Name, Method: method, Path: address.EscapedPath(), Query: address.RawQuery, Header: http.Header{}}, nil
	}
	template, problems := request.CompileRequest(config.Request{Upstream: up.Name, MCP: health.MCP, Arguments: health.Arguments})
	if len(problems) > 0 {
		return nil, problems
	}
	// It has no fields, so it reads nothing of its scope.
	req, err := template.Render(&request.Scope{Input: &request.Input{Request: &request.Request{}}}, nil)
	return &req, err
}
