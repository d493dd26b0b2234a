package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

// authority is a private CA that writes NAME.crt and NAME.key into its folder.
type authority struct {
	t    *testing.T
	dir  string
	root tls.Certificate
	pool *x509.CertPool
}

func newAuthority(t *testing.T) *authority {
	ca := &authority{t: t, dir: t.TempDir(), pool: x509.NewCertPool()}
	ca.root = ca.issue("ca")
	ca.pool.AddCert(ca.root.Leaf)
	return ca
}

func (ca *authority) path(name string) string { return filepath.Join(ca.dir, name) }

// pair is the config's keys for a certificate.
func (ca *authority) pair(name string) string {
	return fmt.Sprintf("cert: %q, key: %q", ca.path(name+".crt"), ca.path(name+".key"))
}

func (ca *authority) issue(name string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	equal(ca.t, "making a key", err, nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		IsCA: ca.root.Leaf == nil, BasicConstraintsValid: true,
	}
	issuer := ca.root
	if template.IsCA {
		issuer = tls.Certificate{Leaf: template, PrivateKey: key}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	equal(ca.t, "signing", err, nil)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	equal(ca.t, "encoding the key", err, nil)
	for suffix, block := range map[string]*pem.Block{".crt": {Type: "CERTIFICATE", Bytes: signed}, ".key": {Type: "PRIVATE KEY", Bytes: private}} {
		equal(ca.t, "writing", os.WriteFile(ca.path(name+suffix), pem.EncodeToMemory(block), 0o600), nil)
	}
	pair, err := tls.LoadX509KeyPair(ca.path(name+".crt"), ca.path(name+".key"))
	equal(ca.t, "reading the pair", err, nil)
	return pair
}

// served sends a request on a new connection, and returns the server's certificate.
func (ca *authority) served(http2 bool, line, body string, status int) *x509.Certificate {
	ca.t.Helper()
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.pool}, ForceAttemptHTTP2: http2}
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(gatetest.NewRequest(ca.t, line, body))
	equal(ca.t, line, err, nil)
	defer response.Body.Close()
	equal(ca.t, "the status of "+line, response.StatusCode, status)
	equal(ca.t, "HTTP/2", response.ProtoMajor == 2, http2)
	return response.TLS.PeerCertificates[0]
}

func TestBothListenersSpeakTLSAndFollowRenewals(t *testing.T) {
	t.Parallel()
	ca, up := newAuthority(t), gatetest.NewUpstream(t, nil)
	first := map[string]tls.Certificate{"agents": ca.issue("agents"), "admin": ca.issue("admin")}
	g := gatetest.Start(t, up, bank+fmt.Sprintf("tls: {%s}\nadmin: {tls: {%s}}", ca.pair("agents"), ca.pair("admin")))
	for _, http2 := range []bool{false, true} {
		ca.served(http2, "POST "+g.URL()+"/bank/pay", small, 201)
		ca.served(http2, "POST "+g.URL()+"/bank/pay", large, 428)
	}
	plain := gatetest.NewRequest(t, "POST "+strings.Replace(g.URL(), "https", "http", 1)+"/bank/pay", small)
	equal(t, "plain HTTP is served", gatetest.Do(t, plain).Status == 201, false)
	gatetest.Eventually(t, "a warning about it", func() bool { return strings.Contains(g.Log(), `"warn","message":"http: TLS handshake error`) })
	equal(t, "the scheme passed on", up.WantHits(t, "POST /pay", 2)[0].Header.Get("X-Forwarded-Proto"), "https")

	for name, serving := range map[string]func() *x509.Certificate{
		"agents": func() *x509.Certificate { return ca.served(true, "GET "+g.URL()+"/nothing", "", 404) },
		"admin":  func() *x509.Certificate { return ca.served(true, "GET "+g.AdminURL()+"/healthz", "", 200) },
	} {
		equal(t, "half a renewal", os.WriteFile(ca.path(name+".key"), nil, 0o600), nil)
		gatetest.Eventually(t, "a warning about "+name, func() bool {
			warned := strings.Contains(g.Log(), name+".crt")
			equal(t, "the last good pair is served", serving().Equal(first[name].Leaf), true)
			return warned
		})
		renewed := ca.issue(name)
		gatetest.Eventually(t, "the renewal of "+name, func() bool { return serving().Equal(renewed.Leaf) })
	}
}

func TestUpstreamsBehindAPrivateCAWithClientCertificates(t *testing.T) {
	t.Parallel()
	ca, stranger := newAuthority(t), newAuthority(t)
	var hits atomic.Int32
	up := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		w.Header().Set("Connection", "close")
		fmt.Fprint(w, r.TLS.PeerCertificates[0].SerialNumber)
	}))
	// In TLS 1.2 a refused certificate fails the handshake itself, however slow the machine.
	up.TLS = &tls.Config{
		Certificates: []tls.Certificate{ca.issue("bank")}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.pool,
		MaxVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	}
	up.Config.ErrorLog = log.New(io.Discard, "", 0)
	up.StartTLS()
	defer up.Close()
	client := ca.issue("client")
	g := gatetest.Start(t, nil, fmt.Sprintf(`
upstreams:
  bank: {url: %[1]q, tls: {ca: %[2]q, %[4]s}, unmatched: {write: low}}
  nocert: {url: %[1]q, tls: {ca: %[2]q}, unmatched: {write: low}}
  otherca: {url: %[1]q, tls: {ca: %[3]q, %[4]s}, unmatched: {write: low}}
  noca: {url: %[1]q, tls: {%[4]s}, unmatched: {write: low}}
`, up.URL, ca.path("ca.crt"), stranger.path("ca.crt"), ca.pair("client")))

	for _, name := range []string{"nocert", "otherca", "noca"} {
		g.Send("POST /"+name+"/pay", small).WantRefusal(503, refusal.UpstreamUnreachable)
	}
	equal(t, "hits", hits.Load(), 0)
	equal(t, "the certificate shown", g.Send(pay, small).Want(200).Body, client.Leaf.SerialNumber.String())
	renewed := ca.issue("client")
	equal(t, "the one shown after a renewal", g.Send(pay, small).Want(200).Body, renewed.Leaf.SerialNumber.String())
}
