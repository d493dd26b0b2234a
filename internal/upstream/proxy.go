package upstream

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"toolgate/config"
)

// forwardProxy opens tunnels through a forward proxy.
//
// It asks for one even where the upstream speaks plain HTTP. A proxy that is handed
// the request itself may send it twice, and its own errors look like the upstream's.
// In a tunnel it only carries bytes, and it can refuse only before any has left.
type forwardProxy struct {
	// address is read for each connection, since its password may come from a file.
	address config.Secret
	roots   *x509.CertPool
}

// tunnel connects to target, a host and a port. It returns the connection to the
// proxy, and the stream on it that leads to target.
func (p *forwardProxy) tunnel(ctx context.Context, target string) (*socket, stream, error) {
	address, err := url.Parse(p.address.Value())
	if err != nil || address.Host == "" { // the parser's error would quote the password
		return nil, nil, errors.New("proxy is not an address; write it as in http://egress.internal:3128")
	}
	socket, err := dialTCP(ctx, net.JoinHostPort(address.Hostname(), portOf(address)))
	if err != nil {
		return nil, nil, fmt.Errorf("connecting to the proxy: %w", err)
	}
	var through stream = socket
	if address.Scheme == "https" {
		through = tls.Client(socket, &tls.Config{ServerName: address.Hostname(), RootCAs: p.roots})
	}
	unwatch := context.AfterFunc(ctx, func() { socket.Close() })
	if err = askForTunnel(through, target, address.User); !unwatch() {
		err = context.Cause(ctx)
	}
	if err != nil {
		socket.Close()
		return nil, nil, fmt.Errorf("the proxy %s opened no tunnel to %s: %w", address.Host, target, err)
	}
	return socket, through, nil
}

func askForTunnel(proxy io.ReadWriter, target string, user *url.Userinfo) error {
	head := "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n"
	if user != nil {
		password, _ := user.Password()
		head += "Proxy-Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)) + "\r\n"
	}
	if _, err := io.WriteString(proxy, head+"\r\n"); err != nil {
		return err
	}
	reader := bufio.NewReader(io.LimitReader(proxy, maxHeadBytes))
	resp, err := http.ReadResponse(reader, headRequest) //nolint:bodyclose // only the head is read
	switch {
	case err != nil: // the parser's error would quote the answer
		return errors.New("it gave no answer in HTTP; check the scheme and port in proxy")
	case resp.StatusCode/100 != 2:
		return fmt.Errorf("it answered %d%s", resp.StatusCode, proxyRemedy(resp.StatusCode))
	case reader.Buffered() > 0:
		return errors.New("bytes came through it before any request was sent")
	}
	return nil
}

func proxyRemedy(status int) string {
	switch status {
	case http.StatusProxyAuthRequired, http.StatusUnauthorized:
		return "; check the user name and password in proxy"
	case http.StatusForbidden, http.StatusMethodNotAllowed:
		return "; have it allow CONNECT to that host and port"
	}
	return ""
}

// portOf is the port of an http or https address.
func portOf(address *url.URL) string {
	if address.Scheme == "https" {
		return cmp.Or(address.Port(), "443")
	}
	return cmp.Or(address.Port(), "80")
}
