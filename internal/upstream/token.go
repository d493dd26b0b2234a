package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// TokenSource supplies the bearer token for an upstream's requests. It must be
// safe for concurrent use.
type TokenSource interface {
	// Token returns a token that is fit to send now, and gives up when ctx ends.
	// It is called for every request. Its error is shown to the agent and logged,
	// so it names the cause and the remedy, and holds no secret. It is a lower-case
	// clause, or a *refusal.Error that is shown as it is.
	Token(ctx context.Context) (string, error)
	// Refused says that the upstream has answered 401 to a token, which may be one
	// that the source has since replaced. It must not block. If Token goes on
	// returning that token, the request is not sent again.
	Refused(token string)
}

// NoTokenError is the error of a request for which the TokenSource had no token.
type NoTokenError struct {
	upstream string
	cause    error
}

func (e *NoTokenError) Error() string { return "no token: " + e.cause.Error() }
func (e *NoTokenError) Unwrap() error { return e.cause }

// NoTokenRefusal is what to tell the agent if err is a NoTokenError, and otherwise nil.
func NoTokenRefusal(err error) *refusal.Error {
	missing, ok := errors.AsType[*NoTokenError](err)
	if !ok {
		return nil
	}
	if worded, ok := errors.AsType[*refusal.Error](missing.cause); ok {
		return worded
	}
	return refusal.New(refusal.UpstreamUnreachable,
		"The gateway has no token for the upstream %s: %v. Tell the gateway's operator, and send the same request again later.", missing.upstream, missing.cause)
}

// noLogin stands in for a login's tokens until UseTokens supplies them.
type noLogin struct{}

func (noLogin) Refused(string) {}

func (noLogin) Token(context.Context) (string, error) {
	return "", errors.New("only a running gateway has its login")
}

// maxRefusalBody bounds how much of a 401's body is read to learn what it means.
const maxRefusalBody = 64 << 10

// UseTokens makes every request carry a token from source, in place of any
// Authorization header. It must be called before the first Send.
func (c *Client) UseTokens(source TokenSource) { c.tokens = source }

// OnToken has f told of the token of each request, before any answer can quote it.
// It must be called before the first Send.
func (c *Client) OnToken(f func(token string)) { c.onToken = f }

// Inherit takes over the token of the client that this one replaces, if both have
// the same client credentials. It must be called before the first Send.
func (c *Client) Inherit(old *Client) {
	now, hasNow := c.tokens.(*clientCredentials)
	was, had := old.tokens.(*clientCredentials)
	if hasNow && had {
		now.inherit(was)
	}
}

// sendWithToken sends req and, if its token is refused before anything has run,
// sends it once more with another.
func (c *Client) sendWithToken(ctx context.Context, req *Request) (*http.Response, error) {
	token, err := c.token(ctx, req)
	if err != nil {
		return nil, notSent(err)
	}
	resp, err := c.sendAndFollow(ctx, withToken(req, token))
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	c.tokens.Refused(token)
	if !req.Safe && req.CountsAsNotSent != nil {
		if answer := peek(resp); answer == nil || !req.CountsAsNotSent(answer) {
			return resp, nil
		}
	}
	next, err := c.token(ctx, req)
	if err == nil && next == token {
		return resp, nil
	}
	_ = resp.Body.Close()
	switch {
	case err == nil:
		return c.sendAndFollow(ctx, withToken(req, next))
	case req.Safe:
		return nil, err // The read has reached the upstream, and belongs in the ledger.
	default:
		return nil, notSent(err)
	}
}

// token waits no longer than the request may wait to be sent.
func (c *Client) token(ctx context.Context, req *Request) (string, error) {
	waiting, cancel := withEarliest(ctx, req.StartBy, c.answerBy(req))
	defer cancel()
	token, err := c.tokens.Token(waiting)
	switch {
	case err == nil:
		if c.onToken != nil {
			c.onToken(token)
		}
		return token, nil
	case errors.Is(ctx.Err(), context.Canceled):
		return "", context.Cause(ctx)
	default:
		return "", &NoTokenError{c.name, err}
	}
}

func withToken(req *Request, token string) *Request {
	copied := *req
	copied.Header = without(req.Header, func(name string) bool { return name == "Authorization" })
	copied.Header.Set("Authorization", "Bearer "+token)
	return &copied
}

// without copies a header, and leaves out the fields whose canonical names are to be dropped.
func without(header http.Header, drop func(name string) bool) http.Header {
	kept := make(http.Header, len(header)+1)
	for name, values := range header {
		if name = http.CanonicalHeaderKey(name); !drop(name) {
			kept[name] = append(kept[name], values...)
		}
	}
	return kept
}

// peek returns a short answer whole, or nil for one that is long or breaks off.
// Either way, resp.Body still yields all of it.
func peek(resp *http.Response) *request.Answer {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxRefusalBody+1))
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	if err != nil || len(body) > maxRefusalBody {
		return nil
	}
	return &request.Answer{Status: resp.StatusCode, Header: resp.Header, Body: body, Trailer: resp.Trailer}
}
