// Package upstream sends a request to a service at most once, and says
// whether it can have arrived.
//
// It speaks HTTP/1.1 over its own connection pool, because http.Transport
// sends some writes again by itself and can then report "connection refused"
// for a request that arrived. An exchange runs on the caller's goroutine.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"toolgate/config"
	"toolgate/internal/request"
)

// ErrNotSent is wrapped by an error after which no byte of the request can
// have reached the upstream. After any other error it may have.
var ErrNotSent = errors.New("not sent")

var errTooLate = errors.New("the time to send it has passed")

// Client sends requests to one upstream. It is safe for concurrent use.
type Client struct {
	name    string
	encoder *encoder
	dialer  *dialer
	pool    pool
	timeout time.Duration
	// tokens is nil unless requests carry a bearer token.
	tokens TokenSource
	// onToken, if set, is told of each token before it is sent.
	onToken func(token string)
}

// New returns a Client for an upstream that has a URL. It reads the TLS files
// and opens no connection.
func New(cfg *config.Upstream) (*Client, error) {
	if cfg.URL.Parsed == nil {
		return nil, fmt.Errorf("upstream %q has no url", cfg.Name)
	}
	encoder, err := newEncoder(cfg)
	if err != nil {
		return nil, fmt.Errorf("upstream %q: %w", cfg.Name, err)
	}
	dialer, err := newDialer(cfg)
	if err != nil {
		return nil, fmt.Errorf("upstream %q: %w", cfg.Name, err)
	}
	c := &Client{name: cfg.Name, encoder: encoder, dialer: dialer, timeout: cfg.Timeout}
	switch auth := cfg.Auth; {
	case auth == nil:
	case auth.OAuth2 != nil:
		c.tokens = newClientCredentials(auth.OAuth2, c.AuthClient())
	case auth.Login != nil:
		c.tokens = noLogin{}
	}
	return c, nil
}

// Send sends req and returns the head of the final answer. A write is sent
// again only after an answer that shows it has not run: a 401 to its first token, or
// the first 307 or 308 for each token that only adds or drops a trailing slash.
//
// The caller must close the answer's Body, and leave req.Body alone until
// then. The Body of a 101 answer is an io.ReadWriteCloser. Ending ctx ends the
// exchange, body included. The upstream's timeout bounds a Safe request's wait
// for the head; a write waits as long as ctx allows, because a late answer
// still settles its outcome.
//
// Errors quote nothing of the request's target, of a header value or of a body.
func (c *Client) Send(ctx context.Context, req *Request) (*http.Response, error) {
	if c.tokens != nil {
		return c.sendWithToken(ctx, req)
	}
	return c.sendAndFollow(ctx, req)
}

func (c *Client) sendAndFollow(ctx context.Context, req *Request) (*http.Response, error) {
	path := c.encoder.pathOf(req)
	resp, err := c.sendTo(ctx, req, path)
	if err != nil || !redirectsToOtherSlash(resp, path+c.encoder.queryOf(req), c.encoder.hostOf(req)) {
		return resp, err
	}
	if req.KeepRedirect != nil && req.KeepRedirect(&request.Answer{Status: resp.StatusCode, Header: resp.Header, Partial: true}) {
		return resp, nil
	}
	_ = resp.Body.Close()
	return c.sendTo(ctx, req, otherSlash(path))
}

func (c *Client) sendTo(ctx context.Context, req *Request, path string) (*http.Response, error) {
	msg, err := c.encoder.encode(req, path)
	if err != nil {
		return nil, notSent(err)
	}
	defer msg.release()

	answerBy := c.answerBy(req)
	pooled := c.pool.take()
	resp, err := c.attempt(ctx, pooled, msg, answerBy)
	if err == nil || pooled == nil || !req.Safe || !errors.Is(err, errNoAnswer) {
		return resp, err
	}
	// The upstream may have closed the pooled connection just as the read left.
	resp, again := c.attempt(ctx, nil, msg, answerBy)
	if errors.Is(again, ErrNotSent) {
		// The first attempt may have arrived, so this must not be ErrNotSent.
		return nil, err
	}
	return resp, again
}

// answerBy is when the wait for the head of an answer ends, if it starts now. It is zero for a write.
func (c *Client) answerBy(req *Request) time.Time {
	if req.Safe && c.timeout > 0 {
		return time.Now().Add(c.timeout)
	}
	return time.Time{}
}

// attempt sends msg once, on cn or, if that is nil, on a new connection.
func (c *Client) attempt(ctx context.Context, cn *conn, msg *message, answerBy time.Time) (*http.Response, error) {
	if cn == nil {
		var err error
		if cn, err = c.dialer.dial(ctx, msg.startBy, answerBy); err != nil {
			return nil, notSent(err)
		}
	}
	if err := mayStart(ctx, msg.startBy); err != nil {
		c.pool.put(cn)
		return nil, notSent(err)
	}
	x := &exchange{ctx: ctx, conn: cn, pool: &c.pool}
	return x.run(msg, answerBy)
}

// Close closes the idle connections. Exchanges in progress go on, and close
// theirs when they end.
func (c *Client) Close() { c.pool.close() }

func mayStart(ctx context.Context, startBy time.Time) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !startBy.IsZero() && !time.Now().Before(startBy) {
		return errTooLate
	}
	return nil
}

// withEarliest returns a context that ends at the first of the deadlines that is not zero.
func withEarliest(ctx context.Context, deadlines ...time.Time) (context.Context, context.CancelFunc) {
	if deadlines = slices.DeleteFunc(deadlines, time.Time.IsZero); len(deadlines) == 0 {
		return ctx, func() {}
	}
	return context.WithDeadline(ctx, slices.MinFunc(deadlines, time.Time.Compare))
}

func notSent(cause error) error { return fmt.Errorf("%w: %w", ErrNotSent, cause) }
