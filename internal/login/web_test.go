package login

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"
)

// countingTransport stands in for the network, and connects to nothing.
type countingTransport struct{ requests int }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests++
	return httptest.NewRecorder().Result(), nil
}

func TestALoginUsesHTTPSUnlessBothEndsAreOnLoopback(t *testing.T) {
	const remote, local = "notes.example.test", "localhost:3000"
	for _, c := range []struct {
		upstream, address string
		requests          int
	}{
		{remote, "https://id.example.test/token", 1}, {remote, "http://id.example.test/token", 0},
		{remote, "https://localhost/token", 0}, {remote, "https://127.0.0.1:8443/token", 0}, {remote, "https://[::1]/token", 0},
		{local, "https://id.example.test/token", 1}, {local, "http://id.example.test/token", 0}, {local, "http://127.0.0.1:3001/token", 1},
	} {
		network := &countingTransport{}
		if resp, err := (guardedTransport{network, &url.URL{Host: c.upstream}}).RoundTrip(httptest.NewRequest(http.MethodPost, c.address, nil)); err == nil {
			resp.Body.Close()
		}
		if network.requests != c.requests {
			t.Errorf("%s for %s: %d requests, want %d", c.address, c.upstream, network.requests, c.requests)
		}
	}
}
