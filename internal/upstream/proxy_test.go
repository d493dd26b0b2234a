package upstream

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"toolgate/config"
)

// tunnelling is a proxy that wants the user gw with the password "s3cret@".
func tunnelling(p *peer) {
	req := p.head()
	if req == nil || req.Method != http.MethodConnect || req.Header.Get("Proxy-Authorization") != "Basic Z3c6czNjcmV0QA==" {
		p.say("HTTP/1.1 407 Who?\r\n\r\n")
		return
	}
	target, err := net.Dial("tcp", req.Host)
	if err != nil {
		p.say("HTTP/1.1 502 No\r\n\r\n")
		return
	}
	p.say("HTTP/1.0 200 Connection established\r\n\r\n")
	go func() {
		_, _ = io.Copy(target, p.reader)
		target.Close()
	}()
	_, _ = io.Copy(p, target)
}

func proxyAt(server *rawServer) config.Secret {
	return config.NewSecret(strings.Replace(server.cfg.URL.Text, "://", "://gw:s3cret%40@", 1))
}

func TestRequestsShareOneTunnel(t *testing.T) {
	for _, schemes := range []string{"http http", "http https", "https http", "https https"} {
		t.Run(schemes, func(t *testing.T) {
			id := newIdentity(t)
			start := func(scheme string, script func(*peer)) *rawServer {
				listener := listen(t)
				if scheme == "https" {
					listener = tls.NewListener(listener, id.serverTLS())
				}
				return serveOn(t, listener, configFor(t, scheme+"://"+listener.Addr().String()), script)
			}
			proxy, server := start(strings.Fields(schemes)[0], tunnelling), start(strings.Fields(schemes)[1], always(okAnswer))
			ca, _ := id.save(t, t.TempDir())
			server.cfg.Proxy, server.cfg.TLS = proxyAt(proxy), &config.ClientTLS{CA: ca}
			client := open(t, server.cfg)
			for range 3 {
				if got := fetch(t, client, payment()); got.body != "ok" {
					t.Errorf("got %+v", got)
				}
			}
			server.expect(t, 3, 1)
			proxy.expect(t, 1, 1)

			resp, err := client.AuthClient().Get(server.cfg.URL.Text)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			proxy.expect(t, 2, 2)
		})
	}
}

func TestAProxyThatOpensNoTunnelMeansNotSent(t *testing.T) {
	for want, script := range map[string]func(*peer){
		"answered 407; check the user name": once("HTTP/1.1 407 s3cret\r\n\r\n"),
		"answered 403; have it allow":       once("HTTP/1.1 403 Forbidden\r\nContent-Length: 6\r\n\r\ns3cret"),
		"answered 504":                      once("HTTP/1.1 504 Gateway Timeout\r\n\r\n"),
		"no answer in HTTP":                 once("s3cret\r\n\r\n"),
		"before any request":                once("HTTP/1.1 200 OK\r\n\r\n" + okAnswer),
		"deadline exceeded":                 func(p *peer) { _, _ = io.Copy(io.Discard, p) },
	} {
		t.Run(want, func(t *testing.T) {
			server := serveRaw(t, always(okAnswer))
			server.cfg.Proxy = proxyAt(serveRaw(t, script))
			req := payment()
			if want == "deadline exceeded" {
				req.StartBy = time.Now().Add(50 * time.Millisecond)
			}
			_, err := try(t, open(t, server.cfg), req)
			if got := fmt.Sprint(err); !errors.Is(err, ErrNotSent) || !strings.Contains(got, want) || strings.Contains(got, "s3cret") {
				t.Errorf("got %v", err)
			}
			server.expect(t, 0, 0)
		})
	}
}

func TestAWriteThatIsLostInATunnelMayHaveArrived(t *testing.T) {
	server := serveRaw(t, func(p *peer) { p.next() })
	server.cfg.Proxy = proxyAt(serveRaw(t, tunnelling))
	if _, err := try(t, open(t, server.cfg), payment()); err == nil || errors.Is(err, ErrNotSent) {
		t.Errorf("got %v", err)
	}
	server.expect(t, 1, 1)
}
