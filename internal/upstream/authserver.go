package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// authTimeout bounds one request to an authorization server, with its answer's body.
const authTimeout = 15 * time.Second

// AuthClient returns a client for the servers that issue the upstream's tokens.
// It goes through the upstream's proxy and knows its certificates, and sends none
// of its headers. It never repeats a request, since a refresh token may be good
// for one use: it keeps no connection, and follows redirects only of a GET.
func (c *Client) AuthClient() *http.Client {
	return &http.Client{
		Timeout: authTimeout,
		Transport: &http.Transport{
			DisableKeepAlives:   true,
			TLSHandshakeTimeout: connectTimeout,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, connectTimeout) // the transport lets a dial outlast its request
				defer cancel()
				_, plain, err := c.dialer.connect(ctx, address)
				return plain, err
			},
			TLSClientConfig: &tls.Config{
				RootCAs:              c.dialer.otherRoots,
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.dialer.certificate() },
			},
		},
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			const maxRedirects = 5
			if via[0].Method != http.MethodGet || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}
