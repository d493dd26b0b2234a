// Package oauthtest is an MCP server that wants a login, and its authorization server. That
// one is strict: it checks PKCE and `resource`, and each refresh token is good for one use.
package oauthtest

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"

	"toolgate/internal/dev/gatetest"
)

// Settings say how the servers behave. The zero value is a well-behaved pair.
type Settings struct {
	// Life is an access token's, in seconds. Default: an hour.
	Life int
	// ClientSecret, if set, replaces dynamic registration with one client, "toolgate", which uses Basic auth.
	ClientSecret string

	NoMetadata, NoRefreshTokens, Declines, RefusesTokens bool
	// KeepsRefreshToken answers a refresh with no new refresh token, and leaves the old one good.
	KeepsRefreshToken bool
	// Resource replaces the MCP server's name for itself, Issuer the authorization server
	// that it names, and AuthorizeAt the address to which that sends a browser.
	Resource, Issuer, AuthorizeAt string
	// OnRefresh, if set, is given each refresh. To call answer spends its token.
	OnRefresh func(w http.ResponseWriter, answer func(http.ResponseWriter))
}

// Server is both servers.
type Server struct {
	// MCP has one tool, "note", whose result quotes the token that called it. With the argument "breaks" it answers 502.
	MCP       *gatetest.Upstream
	Authority *gatetest.Upstream

	t  testing.TB
	mu sync.Mutex
	// settings, and all below, are guarded by mu.
	settings  Settings
	codes     map[string]url.Values
	access    map[string]time.Time
	refresh   map[string]bool
	presented map[string]int
	secrets   []string
	notes     int
}

// Start runs both on loopback until the test ends, and then fails it if any one-use token was presented twice.
func Start(t testing.TB, settings Settings) *Server {
	s := &Server{t: t, settings: settings, codes: map[string]url.Values{}, access: map[string]time.Time{}, refresh: map[string]bool{}, presented: map[string]int{}}
	s.mu.Lock() // the handlers read both addresses, and are running before those are set
	defer s.mu.Unlock()
	s.MCP, s.Authority = gatetest.NewUpstream(t, s.serveMCP), gatetest.NewUpstream(t, s.serveAuthority)
	t.Cleanup(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, times := range s.presented {
			if times > 1 && !s.settings.KeepsRefreshToken {
				t.Errorf("a refresh token was presented %d times", times)
			}
		}
	})
	return s
}

// URL is the MCP endpoint.
func (s *Server) URL() string { return s.MCP.URL + "/mcp" }

// Change alters the settings.
func (s *Server) Change(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

// StopAuthority makes the authorization server refuse connections until restart is called.
func (s *Server) StopAuthority() (restart func()) {
	s.Authority.Close()
	return func() { gatetest.NewUpstreamAt(s.t, s.Authority.Listener.Addr().String(), s.serveAuthority) }
}

// RevokeAccess ends every access token before its time.
func (s *Server) RevokeAccess() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.access)
}

// Counts is what the servers have seen.
type Counts struct {
	// Notes is how often the tool has run, and Spent how many refresh tokens have been presented.
	Notes, Spent int
	// Live is how many refresh tokens are still good.
	Live int
	// Secrets has every token given out.
	Secrets []string
}

// Counts returns them as they are now.
func (s *Server) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Counts{Notes: s.notes, Spent: len(s.presented), Live: len(s.refresh), Secrets: s.secrets}
}

// Visit does what a person does at a login's address, and returns where their browser is sent.
func Visit(t testing.TB, address string) *url.URL {
	t.Helper()
	callback, err := url.Parse(gatetest.Do(t, gatetest.NewRequest(t, "GET "+address, "")).Want(http.StatusFound).Header.Get("Location"))
	if err != nil {
		t.Fatal(err)
	}
	return callback
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch {
	case r.URL.Path == "/about" && !s.settings.NoMetadata:
		resource, issuer := cmp.Or(s.settings.Resource, s.URL()), cmp.Or(s.settings.Issuer, s.Authority.URL)
		gatetest.JSON(w, http.StatusOK, fmt.Sprintf(`{"resource":%q,"authorization_servers":[%q],"scopes_supported":["notes"]}`, resource, issuer))
	case !strings.HasPrefix(r.URL.Path, "/mcp"):
		http.NotFound(w, r)
	case s.settings.RefusesTokens || time.Now().After(s.access[token]):
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer resource_metadata="%s/about"`, s.MCP.URL))
		gatetest.JSON(w, http.StatusUnauthorized, `{"error":"invalid_token"}`)
	case gjson.GetBytes(body, "params.arguments.breaks").Bool():
		w.WriteHeader(http.StatusBadGateway)
	case !gjson.GetBytes(body, "id").Exists():
		w.WriteHeader(http.StatusAccepted)
	default:
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch gjson.GetBytes(body, "method").Str {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"notes","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"note","inputSchema":{"type":"object"}}]}`
		case "tools/call":
			s.notes++
			answer = fmt.Sprintf(`"result":{"content":[{"type":"text","text":"noted for %s"}]}`, token)
		}
		gatetest.JSON(w, http.StatusOK, fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, gjson.GetBytes(body, "id").Raw, answer))
	}
}

func (s *Server) serveAuthority(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	settings := s.settings
	s.mu.Unlock()
	name, secret, _ := r.BasicAuth()
	switch base := s.Authority.URL; {
	case r.URL.Path == "/.well-known/oauth-authorization-server":
		clients := `"token_endpoint_auth_methods_supported":["none"],"registration_endpoint":"` + base + `/register",`
		if settings.ClientSecret != "" {
			clients = ""
		}
		gatetest.JSON(w, http.StatusOK, fmt.Sprintf(`{%s"issuer":"%[2]s","authorization_endpoint":%[3]q,"token_endpoint":"%[2]s/token",`+
			`"revocation_endpoint":"%[2]s/revoke","code_challenge_methods_supported":["S256"],"scopes_supported":["notes","offline_access"]}`, clients, base, cmp.Or(settings.AuthorizeAt, base+"/authorize")))
	case r.URL.Path == "/register":
		gatetest.JSON(w, http.StatusCreated, `{"client_id":"registered","token_endpoint_auth_method":"none"}`)
	case r.URL.Path == "/authorize":
		s.authorize(w, r)
	case settings.ClientSecret == "" && r.FormValue("client_id") != "registered", settings.ClientSecret != "" && (name != "toolgate" || secret != settings.ClientSecret):
		gatetest.JSON(w, http.StatusUnauthorized, `{"error":"invalid_client"}`)
	case r.URL.Path == "/revoke":
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.refresh, r.FormValue("token"))
	case r.FormValue("grant_type") == "refresh_token" && settings.OnRefresh != nil:
		settings.OnRefresh(w, func(w http.ResponseWriter) { s.grant(w, r) })
	default:
		s.grant(w, r)
	}
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := r.URL.Query()
	answer := url.Values{"state": {asked.Get("state")}, "iss": {s.Authority.URL}}
	if s.settings.Declines {
		answer.Set("error", "access_denied")
	} else {
		answer.Set("code", rand.Text())
		s.codes[answer.Get("code")] = asked
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (s *Server) grant(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var good bool
	rotates := !s.settings.NoRefreshTokens
	if token := r.FormValue("refresh_token"); token != "" {
		s.presented[token]++
		if good, rotates = s.refresh[token], !s.settings.KeepsRefreshToken; rotates {
			delete(s.refresh, token)
		}
	} else {
		asked := s.codes[r.FormValue("code")]
		delete(s.codes, r.FormValue("code"))
		good = asked.Get("code_challenge") == oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) &&
			asked.Get("redirect_uri") == r.FormValue("redirect_uri") && asked.Get("resource") == s.URL()
	}
	if !good || r.FormValue("resource") != s.URL() {
		gatetest.JSON(w, http.StatusBadRequest, `{"error":"invalid_grant"}`)
		return
	}
	life, access, refresh := s.settings.Life, rand.Text(), ""
	if life == 0 {
		life = 3600
	}
	s.access[access], s.secrets = time.Now().Add(time.Duration(life)*time.Second), append(s.secrets, access)
	if rotates {
		refresh = rand.Text()
		s.refresh[refresh], s.secrets = true, append(s.secrets, refresh)
	}
	gatetest.JSON(w, http.StatusOK, fmt.Sprintf(`{"token_type":"bearer","access_token":%q,"refresh_token":%q,"expires_in":%d}`, access, refresh, life))
}
