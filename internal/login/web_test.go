package login

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

// countingTransport stands in for the network, and connects to nothing.
type countingTransport struct{ requests int }

func (c *countingTransport) RoundTrip(*http.Request) (*http.Response, error) {
	c.requests++
	return httptest.NewRecorder().Result(), nil
}

func TestARemoteServersLoginStaysOnHTTPSAndOffLoopback(t *testing.T) {
	for address, want := range map[string]int{
		"https://id.example.test/token": 1, "http://id.example.test/token": 0,
		"https://localhost/token": 0, "https://127.0.0.1:8443/token": 0, "https://[::1]/token": 0,
	} {
		network := &countingTransport{}
		if resp, err := (remoteOnly{network}).RoundTrip(httptest.NewRequest(http.MethodPost, address, nil)); err == nil {
			resp.Body.Close()
		}
		if network.requests != want {
			t.Errorf("%s: %d requests, want %d", address, network.requests, want)
		}
	}
}
