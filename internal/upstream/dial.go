package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
)

const (
	// connectTimeout bounds the name lookup, connection, tunnel and TLS handshake.
	connectTimeout = 10 * time.Second
	// rejectionWait is the time a server gets, beyond the length of the
	// handshake, to turn down the client's certificate.
	rejectionWait = 25 * time.Millisecond
)

// dialer opens connections to one address. It takes no proxy from the environment.
type dialer struct {
	address string
	proxy   *forwardProxy // nil for a direct connection
	tls     *tls.Config   // nil for http
	files   config.ClientTLS
	// otherRoots are for a proxy or an authorization server: the system's, and those of
	// tls.ca. They are nil, which means the system's, if there is no tls.ca.
	otherRoots    *x509.CertPool
	rejectionWait time.Duration
}

func newDialer(cfg *config.Upstream) (*dialer, error) {
	base := cfg.URL.Parsed
	host, err := httpguts.PunycodeHostPort(base.Hostname())
	if err != nil {
		return nil, err
	}
	d := &dialer{address: net.JoinHostPort(host, portOf(base)), rejectionWait: rejectionWait}
	if cfg.TLS != nil {
		d.files = *cfg.TLS
	}
	var roots *x509.CertPool
	if d.files.CA != "" {
		if roots, d.otherRoots, err = loadRoots(d.files.CA); err != nil {
			return nil, err
		}
	}
	if _, err := d.certificate(); err != nil {
		return nil, err
	}
	if base.Scheme == "https" {
		d.tls = &tls.Config{ServerName: host, RootCAs: roots, NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	}
	if cfg.Proxy.IsSet() {
		d.proxy = &forwardProxy{address: cfg.Proxy, roots: d.otherRoots}
	}
	return d, nil
}

// loadRoots returns the certificates of a file, alone and together with the system's.
func loadRoots(path string) (alone, withSystem *x509.CertPool, err error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, fmt.Errorf("tls.ca: %w", err)
	}
	alone = x509.NewCertPool()
	if !alone.AppendCertsFromPEM(pem) {
		return nil, nil, fmt.Errorf("tls.ca: %s has no PEM certificate", path)
	}
	if withSystem, err = x509.SystemCertPool(); err != nil {
		return alone, alone, nil //nolint:nilerr // a system may have none
	}
	withSystem.AppendCertsFromPEM(pem)
	return alone, withSystem, nil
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

	socket, plain, err := d.connect(ctx, d.address)
	if err != nil {
		return nil, err
	}
	if d.tls == nil {
		return newConn(socket, plain), nil
	}
	cn, err := d.handshake(ctx, socket, plain)
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("TLS handshake with %s: %w", d.address, err)
	}
	return cn, nil
}

// connect returns a stream to an address, through the proxy if there is one, and the socket that carries it.
func (d *dialer) connect(ctx context.Context, address string) (*socket, stream, error) {
	if d.proxy != nil {
		return d.proxy.tunnel(ctx, address)
	}
	socket, err := dialTCP(ctx, address)
	if err != nil {
		return nil, nil, err
	}
	return socket, socket, nil
}

func dialTCP(ctx context.Context, address string) (*socket, error) {
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	socket, err := newSocket(tcp.(*net.TCPConn))
	if err != nil {
		tcp.Close()
	}
	return socket, err
}

func (d *dialer) handshake(ctx context.Context, socket *socket, plain stream) (*conn, error) {
	asked := false
	settings := d.tls.Clone()
	settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		return d.certificate()
	}
	began := time.Now()
	secured := tls.Client(plain, settings)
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
