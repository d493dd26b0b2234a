package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"time"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
)

const (
	// connectTimeout bounds the name lookup, connection and TLS handshake.
	connectTimeout = 10 * time.Second
	// rejectionWait is the time a server gets, beyond the length of the
	// handshake, to turn down the client's certificate.
	rejectionWait = 25 * time.Millisecond
)

// dialer opens connections to one address, and never through a proxy.
type dialer struct {
	address       string
	tls           *tls.Config // nil for http
	files         config.ClientTLS
	rejectionWait time.Duration
}

func newDialer(base *url.URL, files *config.ClientTLS) (*dialer, error) {
	host, err := httpguts.PunycodeHostPort(base.Hostname())
	if err != nil {
		return nil, err
	}
	if base.Scheme != "https" {
		return &dialer{address: net.JoinHostPort(host, cmp.Or(base.Port(), "80"))}, nil
	}
	d := &dialer{
		address: net.JoinHostPort(host, cmp.Or(base.Port(), "443")),
		tls: &tls.Config{
			ServerName:         host,
			NextProtos:         []string{"http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(1),
		},
		rejectionWait: rejectionWait,
	}
	if files != nil {
		d.files = *files
	}
	if d.files.CA != "" {
		if d.tls.RootCAs, err = loadRoots(d.files.CA); err != nil {
			return nil, err
		}
	}
	if _, err := d.certificate(); err != nil {
		return nil, err
	}
	return d, nil
}

func loadRoots(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("tls.ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("tls.ca: %s has no PEM certificate", path)
	}
	return roots, nil
}

// certificate reads the client's certificate afresh, so that a renewed one
// needs no restart. It is empty if none is configured.
func (d *dialer) certificate() (*tls.Certificate, error) {
	if d.files.Cert == "" && d.files.Key == "" {
		return new(tls.Certificate), nil
	}
	pair, err := tls.LoadX509KeyPair(d.files.Cert, d.files.Key)
	if err != nil {
		return nil, fmt.Errorf("tls.cert and tls.key: %w", err)
	}
	return &pair, nil
}

// dial connects, and gives up at the first of the deadlines that is not zero.
func (d *dialer) dial(ctx context.Context, deadlines ...time.Time) (*conn, error) {
	ctx, cancel := withEarliest(ctx, append(deadlines, time.Now().Add(connectTimeout))...)
	defer cancel()

	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	cn, err := d.open(ctx, tcp.(*net.TCPConn))
	if err != nil {
		tcp.Close()
		return nil, err
	}
	return cn, nil
}

func (d *dialer) open(ctx context.Context, tcp *net.TCPConn) (*conn, error) {
	socket, err := newSocket(tcp)
	if err != nil {
		return nil, err
	}
	if d.tls == nil {
		return newConn(socket, socket), nil
	}
	cn, err := d.handshake(ctx, socket)
	if err != nil {
		return nil, fmt.Errorf("TLS handshake with %s: %w", d.address, err)
	}
	return cn, nil
}

func (d *dialer) handshake(ctx context.Context, socket *socket) (*conn, error) {
	asked := false
	settings := d.tls.Clone()
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		return d.certificate()
	}
	began := time.Now()
	secured := tls.Client(socket, settings)
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	cn := newConn(socket, secured)
	if asked && secured.ConnectionState().Version >= tls.VersionTLS13 {
		return cn, awaitRejection(ctx, cn, time.Since(began)+d.rejectionWait)
	}
	return cn, nil
}

// awaitRejection listens for a moment before anything is sent. In TLS 1.3 a
// server judges the client's certificate after the client's handshake is over,
// so an expired one would otherwise give every write an unknown outcome.
// Resumed sessions present no certificate and do not wait.
func awaitRejection(ctx context.Context, cn *conn, wait time.Duration) error {
	unwatch := context.AfterFunc(ctx, cn.abort)
	_ = cn.stream.SetReadDeadline(time.Now().Add(wait)) // A closed connection fails the read too.
	_, err := cn.reader.Peek(1)
	switch {
	case !unwatch():
		return context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return cn.stream.SetReadDeadline(time.Time{})
	default:
		return cmp.Or(err, errMalformed)
	}
}
