package upstream

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"toolgate/config"
	"toolgate/internal/request"
)

// Request is what to send. Send changes none of it.
type Request struct {
	Method string
	// Path is escaped, and empty or begins with "/". It follows the upstream
	// URL's own path and goes out byte for byte, as does Query.
	Path, Query string
	// Header is sent without the fields that describe a connection or frame a
	// body. The upstream's configured headers replace those of the same name.
	Header http.Header
	Body   []byte
	// Host is the agent's. It is used only with preserve_host.
	Host string
	// StartBy is the time after which nothing is written. Zero is no bound.
	StartBy time.Time
	// Safe marks a read, which may be tried again on a new connection, and may
	// ask for an upgrade.
	Safe bool
	// KeepRedirect, if set, is given the head of a redirect that Send would follow. If
	// it returns true, that redirect is the answer.
	KeepRedirect func(head *request.Answer) bool
	// CountsAsNotSent, if set, is given a whole 401 that answers a write with a token.
	// If it returns false, that is the answer, and no other token is tried.
	CountsAsNotSent func(answer *request.Answer) bool
}

// inlineLimit is the size of request that socket buffers take whole, so that
// writing it does not wait for the upstream to read.
const inlineLimit = 16 << 10

// message is a request in the form in which it is written.
type message struct {
	// wire is the head, followed by the body if both fit in inlineLimit.
	wire []byte
	// rest is the body that did not fit.
	rest    []byte
	startBy time.Time
	isHead  bool
	upgrade bool
}

var messages = sync.Pool{New: func() any { return new(message) }}

func (m *message) inline() bool { return len(m.wire)+len(m.rest) <= inlineLimit }

// release recycles m, unless it is large: that may still be being written.
func (m *message) release() {
	if m.inline() {
		*m = message{wire: m.wire[:0]}
		messages.Put(m)
	}
}

// encoder writes request heads. Request.Write will not do: it re-escapes
// paths, adds a User-Agent and quotes the URL in its errors.
type encoder struct {
	host, path, query string
	preserveHost      bool
	injected          map[string]config.Secret
	awsKey            *config.AWS // nil unless requests are signed
}

func newEncoder(cfg *config.Upstream) (*encoder, error) {
	base := cfg.URL.Parsed
	host, err := httpguts.PunycodeHostPort(base.Host)
	if err != nil {
		return nil, err
	}
	// An IPv6 zone means something only on this machine.
	if address, zone, ok := strings.Cut(host, "%"); ok {
		_, port, _ := strings.Cut(zone, "]")
		host = address + "]" + port
	}
	return &encoder{
		host:         host,
		path:         base.EscapedPath(),
		query:        base.RawQuery,
		preserveHost: cfg.PreserveHost,
		injected:     cfg.Headers,
		awsKey:       cfg.AWSKey(),
	}, nil
}

// pathOf is the whole path to which a request goes.
func (e *encoder) pathOf(req *Request) string {
	if req.Path == "" {
		return cmp.Or(e.path, "/")
	}
	return strings.TrimSuffix(e.path, "/") + req.Path
}

// queryOf is the whole query with its "?", or nothing.
func (e *encoder) queryOf(req *Request) string {
	switch {
	case e.query != "" && req.Query != "":
		return "?" + e.query + "&" + req.Query
	case e.query != "" || req.Query != "":
		return "?" + e.query + req.Query
	}
	return ""
}

func (e *encoder) hostOf(req *Request) string {
	if fixed, ok := e.injected["Host"]; ok {
		return fixed.Value()
	}
	if e.preserveHost && req.Host != "" {
		return req.Host
	}
	return e.host
}

func (e *encoder) encode(req *Request, path string) (*message, error) {
	if e.awsKey != nil {
		var err error
		if req, path, err = e.sign(req, path, time.Now()); err != nil {
			return nil, err
		}
	}
	m := messages.Get().(*message)
	m.startBy, m.isHead = req.StartBy, req.Method == http.MethodHead
	if err := e.requestLine(m, req, path); err != nil {
		return nil, err
	}
	if err := e.headers(m, req); err != nil {
		return nil, err
	}
	if len(req.Body) > 0 || expectsBody(req.Method) {
		m.add("Content-Length: ")
		m.wire = strconv.AppendInt(m.wire, int64(len(req.Body)), 10)
		m.add("\r\n")
	}
	m.add("\r\n")
	m.rest = req.Body
	if m.inline() {
		m.wire, m.rest = append(m.wire, req.Body...), nil
	}
	return m, nil
}

func (e *encoder) requestLine(m *message, req *Request, path string) error {
	// A method is a token, like a header's name. CONNECT would open a tunnel.
	if !httpguts.ValidHeaderFieldName(req.Method) || req.Method == http.MethodConnect {
		return errors.New("the method is not valid")
	}
	if req.Path != "" && (req.Path[0] != '/' || strings.ContainsAny(req.Path, "?#")) {
		return errors.New(`the path must begin with "/" and be escaped`)
	}
	m.add(req.Method, " ")
	start := len(m.wire)
	m.add(path, e.queryOf(req))
	for _, b := range m.wire[start:] {
		if b <= ' ' || b == 0x7f {
			return errors.New("the path or query has a space or a control character")
		}
	}
	m.add(" HTTP/1.1\r\n")
	return nil
}

func (e *encoder) headers(m *message, req *Request) error {
	host := e.hostOf(req)
	if !httpguts.ValidHostHeader(host) {
		return errors.New("the Host header is not valid")
	}
	m.add("Host: ", host, "\r\n")

	for name, values := range req.Header {
		name = http.CanonicalHeaderKey(name)
		if name == "Upgrade" && req.Safe && len(values) > 0 {
			m.upgrade = true
		} else if _, replaced := e.injected[name]; replaced || managed(name) {
			continue
		}
		for _, value := range values {
			if err := m.addHeader(name, value); err != nil {
				return err
			}
		}
	}
	for name, secret := range e.injected {
		if managed(name) {
			continue
		}
		if err := m.addHeader(name, secret.Value()); err != nil {
			return err
		}
	}
	if m.upgrade {
		m.add("Connection: Upgrade\r\n")
	}
	return nil
}

func (m *message) addHeader(name, value string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("a header's name is not valid")
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("the %s header has a line break or a control character", name)
	case value == "" && name == "User-Agent":
		// This is how ReverseProxy says that the client sent none.
	default:
		m.add(name, ": ", value, "\r\n")
	}
	return nil
}

func (m *message) add(parts ...string) {
	for _, part := range parts {
		m.wire = append(m.wire, part...)
	}
}

// managed reports whether a header is this package's to write or leave out.
// Expect is one because the whole body is at hand.
func managed(name string) bool {
	switch name {
	case "Host", "Content-Length", "Transfer-Encoding", "Trailer", "Expect",
		"Connection", "Proxy-Connection", "Keep-Alive", "Upgrade":
		return true
	}
	return false
}

// expectsBody reports whether servers want a length even when it is zero.
func expectsBody(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
}
