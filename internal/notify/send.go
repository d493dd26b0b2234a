package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"toolgate/config"
	"toolgate/internal/backoff"
	"toolgate/internal/records"
)

// maxDrained is how much of an answer is read, so that its connection can be used again.
const maxDrained = 64 << 10

// sender posts notices. It is safe for concurrent use.
type sender struct{ client *http.Client }

// newSender returns a sender, which honours HTTPS_PROXY and follows no redirect.
func newSender() *sender {
	return &sender{client: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: 4 * time.Second},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Close releases its connections.
func (s *sender) Close() { s.client.CloseIdleConnections() }

// failure is an attempt that did not deliver.
type failure struct {
	// Reason is fit for a log: it quotes neither the address nor the answer.
	Reason string
	// Wait is how long the destination asked to be left alone.
	Wait time.Duration
	// Gone says that the destination wants no further attempt.
	Gone bool
}

// Send makes one attempt, and returns nil if it delivered. The id is the same
// for each attempt at a notice, and console is the address of the pages.
func (s *sender) Send(ctx context.Context, to *config.Destination, id string, n records.Notice, console string) *failure {
	ctx, cancel := context.WithTimeout(ctx, to.Timeout)
	defer cancel()
	request, err := newRequest(ctx, to, id, n, linkTo(n, console))
	if err != nil {
		return &failure{Reason: err.Error()}
	}
	response, err := s.client.Do(request)
	if err != nil {
		return &failure{Reason: withoutAddress(err)}
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, maxDrained)
	if response.StatusCode/100 == 2 {
		return nil
	}
	return &failure{
		Reason: fmt.Sprintf("it answered %d", response.StatusCode),
		Wait:   min(backoff.RetryAfter(response.Header, time.Now()), maxBackoff),
		Gone:   response.StatusCode == http.StatusGone,
	}
}

type webhook struct {
	Type      config.Event `json:"type"`
	Timestamp time.Time    `json:"timestamp"`
	Data      webhookData  `json:"data"`
}

type webhookData struct {
	records.Notice `json:",inline"`
	URL            string `json:"url"`
}

func newRequest(ctx context.Context, to *config.Destination, id string, n records.Notice, link string) (_ *http.Request, err error) {
	var body []byte
	if to.Format == config.Slack {
		body, err = json.Marshal(forSlack(n, link))
	} else {
		body, err = json.Marshal(webhook{Type: n.Event, Timestamp: n.At.UTC(), Data: webhookData{Notice: n, URL: link}})
	}
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL.Value(), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url is not an address")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Toolgate")
	if to.Format == config.Webhook {
		err = sign(request.Header, to.Secret, id, body)
	}
	return request, err
}

func sign(header http.Header, secret config.Secret, id string, body []byte) error {
	signer, err := standardwebhooks.NewWebhook(secret.Value())
	if err != nil {
		return errors.New("its secret is not base64")
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	header.Set(standardwebhooks.HeaderWebhookID, id)
	header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return err
}

// withoutAddress words an error from its type alone. Its own text can name the
// URL or its host, or quote what the destination sent.
func withoutAddress(err error) string {
	_, lookup := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	socket, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "it did not answer in time"
	case lookup:
		return "its host name was not found"
	case untrusted:
		return "its certificate is not trusted"
	case socket != nil && socket.Op == "dial":
		return "it took no connection"
	default:
		return "the connection broke, or the answer was not HTTP"
	}
}

const maxBackoff = time.Hour

// retryPause is the pause after a number of failed attempts: a second, then three
// times as long each time, up to an hour.
func retryPause(attempts int) time.Duration {
	pause := time.Second
	for ; attempts > 1 && pause < maxBackoff; attempts-- {
		pause *= 3
	}
	return min(pause, maxBackoff)
}
