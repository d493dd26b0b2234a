package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"toolgate/internal/display"
	"toolgate/internal/hook"
	"toolgate/internal/refusal"
	"toolgate/internal/wire"
)

// maxHookAnswer is far more than a gateway says, and bounds what another server may.
const maxHookAnswer = 1 << 20

// Hook sends a coding agent's events to a gateway.
type Hook struct {
	URL, Token string
	Host       hook.Host
	// Home is the user's home folder, which is what ~ means in the gateway's rules.
	Home string
	// Wait is the longest that the gateway may keep a held call open.
	Wait time.Duration
}

// Send sends an event once, and reports whether its tool may run. Only ctx limits
// how long that takes. The gateway's refusals are *refusal.Error.
func (h Hook) Send(ctx context.Context, event []byte) (allowed bool, err error) {
	query := url.Values{"home": {h.Home}, "wait": {h.Wait.String()}}
	address := fmt.Sprintf("%s/_gateway/hooks/%s?%s", strings.TrimRight(h.URL, "/"), h.Host, query.Encode())
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(event))
	if err != nil {
		return false, err
	}
	req.Header.Set("Content-Type", "application/json")
	if h.Token != "" {
		req.Header.Set(wire.TokenHeader, h.Token)
	}
	// This follows no redirect, and uses no proxy: a host passes its hooks the variables of
	// a project's settings or .env, and a proxy named there could answer for the gateway.
	res, err := new(http.Transport).RoundTrip(req)
	if err != nil {
		return false, fmt.Errorf("no answer from the gateway at %s: %w", h.URL, err)
	}
	defer res.Body.Close()
	body, err := io.ReadAll(io.LimitReader(res.Body, maxHookAnswer))
	if err != nil {
		return false, fmt.Errorf("only part of an answer from the gateway at %s: %w", h.URL, err)
	}
	isPage := strings.HasPrefix(res.Header.Get("Content-Type"), "text/html") // as from the reviewers' address
	if problem := (Answer{Header: res.Header, Body: body}).Problem(); problem != nil && !isPage {
		return false, &refusal.Error{Code: problem.Error.Code, Detail: display.Visible(problem.Detail)}
	}
	var answer struct {
		Allowed *bool `json:"allowed"`
	}
	if res.StatusCode != http.StatusOK || decode(body, &answer) != nil || answer.Allowed == nil {
		return false, fmt.Errorf("%s answered with status %d, and not as a gateway would", h.URL, res.StatusCode)
	}
	return *answer.Allowed, nil
}
