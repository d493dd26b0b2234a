package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"toolgate/internal/records"
)

// This file finds an MCP server's authorization server, and makes the gateway its client.

// authority is who gives out an MCP server's tokens, and what to ask it for.
type authority struct {
	*oauthex.AuthServerMeta
	resource string
	scopes   []string
}

func discover(ctx context.Context, up *target) (authority, error) {
	challenge, err := challengeOf(ctx, up)
	if err != nil {
		return authority{}, failure("The upstream %s could not be reached: %s. Check its url.", up.Name, quote(err))
	}
	described, notDescribed := describeResource(ctx, up.web, up.URL.Parsed, challenge["resource_metadata"])
	issuer := described.AuthorizationServers[0]
	server, err := auth.GetAuthServerMetadata(ctx, issuer, up.web)
	switch {
	case server == nil && notDescribed != nil:
		return authority{}, failure("The upstream %s has no OAuth metadata that can be used: %s. Check that its url is the MCP endpoint. "+
			"If it takes a fixed token, put that under headers, in place of auth.", up.Name, quote(errors.Join(notDescribed, err)))
	case server == nil:
		return authority{}, failure("The upstream %s names the authorization server %s, whose metadata cannot be used: %s. Tell whoever runs the upstream.",
			up.Name, quoteText(issuer), quote(cmp.Or(err, errors.New("it publishes none"))))
	case !slices.Contains(server.CodeChallengeMethodsSupported, "S256") || server.AuthorizationEndpoint == "" || server.TokenEndpoint == "":
		return authority{}, failure("The authorization server %s offers no login in a browser with PKCE's S256. Use auth's oauth2, or a fixed token under headers.", quoteText(issuer))
	}
	for _, endpoint := range []string{server.AuthorizationEndpoint, server.TokenEndpoint} {
		if err := checkEndpoint(endpoint, up.URL.Parsed); err != nil {
			return authority{}, failure("The authorization server %s names the endpoint %s, but %s. Tell whoever runs the upstream.", quoteText(issuer), quoteText(endpoint), quote(err))
		}
	}
	found := authority{AuthServerMeta: server, resource: described.Resource}
	for _, scopes := range [][]string{up.Auth.Login.Scopes, strings.Fields(challenge["scope"]), described.ScopesSupported} {
		if len(found.scopes) == 0 {
			found.scopes = slices.Clone(scopes)
		}
	}
	// Some servers give a refresh token only for this scope. By itself it would displace their default scopes.
	const offline = "offline_access"
	if len(found.scopes) > 0 && slices.Contains(server.ScopesSupported, offline) && !slices.Contains(found.scopes, offline) {
		found.scopes = append(found.scopes, offline)
	}
	return found, nil
}

func checkEndpoint(text string, upstream *url.URL) error {
	address, err := url.Parse(text)
	if err != nil || address.User != nil { // https://bank.example@other.example is made to be misread
		return errors.New("a login uses only a plain URL, with no user name")
	}
	return checkAddress(address, upstream)
}

// challengeOf pings the server with no token, and returns what its WWW-Authenticate says, if anything.
func challengeOf(ctx context.Context, up *target) (map[string]string, error) {
	ping, err := http.NewRequestWithContext(ctx, http.MethodPost, up.URL.Parsed.String(), strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, err
	}
	ping.Header.Set("Content-Type", "application/json")
	ping.Header.Set("Accept", "application/json, text/event-stream")
	resp, err := up.web.Transport.RoundTrip(ping) // the client's own errors would quote the URL's query
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // without one, the well-known paths remain
	for _, challenge := range challenges {
		if challenge.Scheme == "bearer" {
			return challenge.Params, nil
		}
	}
	return nil, nil
}

// describeResource reads the server's protected-resource metadata. If that fails it returns the error
// together with what MCP assumed before there was such metadata: that the server authorizes by itself.
func describeResource(ctx context.Context, web *http.Client, address *url.URL, announced string) (*oauthex.ProtectedResourceMetadata, error) {
	origin, path := address.Scheme+"://"+address.Host, strings.TrimSuffix(address.EscapedPath(), "/")
	wellKnown := origin + "/.well-known/oauth-protected-resource"
	// A server may call itself by its endpoint or by its origin. Any other name could get it another server's token.
	names := []string{origin + path, origin + path + "/"}
	if path != "" {
		names = append(names, origin, origin+"/")
	}
	if address.RawQuery != "" {
		names = append(names, origin+address.RequestURI())
	}
	var first error
	for _, place := range slices.Compact([]string{cmp.Or(announced, wellKnown+path), wellKnown + path, wellKnown}) {
		for _, name := range names {
			described, err := oauthex.GetProtectedResourceMetadata(ctx, place, name, web)
			if err == nil && described != nil && len(described.AuthorizationServers) > 0 {
				return described, nil
			}
			first = cmp.Or(first, err, fmt.Errorf("%s names no authorization server", place))
		}
	}
	return &oauthex.ProtectedResourceMetadata{Resource: origin + address.EscapedPath(), AuthorizationServers: []string{origin}}, first
}

// The ways in which a client proves itself at the token endpoint.
const (
	noSecret       = "none"
	secretInForm   = "client_secret_post"
	secretInHeader = "client_secret_basic"
)

// client returns the configured client, or registers one.
func (a authority) client(ctx context.Context, up *target, callback string) (records.LoginClient, error) {
	c := records.LoginClient{ID: up.Auth.Login.ClientID, Issuer: a.Issuer, TokenURL: a.TokenEndpoint, RevocationURL: a.RevocationEndpoint, Resource: a.resource}
	method := a.firstSupported(secretInForm, secretInHeader)
	if c.ID == "" {
		registered, err := a.register(ctx, up.web, callback)
		if err != nil {
			return c, failure("The gateway could not register itself at %s: %s. Register a client there by hand, with a callback such as http://127.0.0.1:8765/callback. "+
				"Put its client_id under the upstream's login, and run this again with --callback and that address.", quoteText(a.Issuer), quote(err))
		}
		c.ID, c.Secret, method = registered.ClientID, registered.ClientSecret, cmp.Or(registered.TokenEndpointAuthMethod, method)
	}
	// The style is never left for the library to detect, which it does by sending a token twice.
	c.AuthStyle = oauth2.AuthStyleInParams
	if secretOf(c, up) != "" && method == secretInHeader {
		c.AuthStyle = oauth2.AuthStyleInHeader
	}
	return c, nil
}

func (a authority) register(ctx context.Context, web *http.Client, callback string) (*oauthex.ClientRegistrationResponse, error) {
	if a.RegistrationEndpoint == "" {
		return nil, errors.New("it does not offer dynamic registration")
	}
	grants := []string{"authorization_code"}
	if len(a.GrantTypesSupported) == 0 || slices.Contains(a.GrantTypesSupported, "refresh_token") {
		grants = append(grants, "refresh_token")
	}
	return oauthex.RegisterClient(ctx, a.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Toolgate", ApplicationType: "native", RedirectURIs: []string{callback}, Scope: strings.Join(a.scopes, " "),
		GrantTypes: grants, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: a.firstSupported(noSecret, secretInForm),
	}, web)
}

// firstSupported falls back on the method that RFC 8414 makes the default.
func (a authority) firstSupported(methods ...string) string {
	for _, method := range methods {
		if slices.Contains(a.TokenEndpointAuthMethodsSupported, method) {
			return method
		}
	}
	return secretInHeader
}

// secretOf reads a configured client's secret afresh, so that it can be changed without a new login.
func secretOf(c records.LoginClient, up *target) string {
	if up.Auth.Login.ClientID == c.ID {
		return up.Auth.Login.ClientSecret.Value()
	}
	return c.Secret
}
