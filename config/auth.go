package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Auth says how the gateway proves itself to an upstream. Exactly one way is set.
type Auth struct {
	// OAuth2 fetches bearer tokens with client credentials.
	OAuth2 *OAuth2 `yaml:"oauth2"`
	// AWS signs each request with Signature Version 4.
	AWS *AWS `yaml:"aws"`
	// Login uses the tokens that a person gets with `gateway login`, for an MCP server.
	Login *Login `yaml:"login"`
}

// OAuth2 is a client of OAuth 2's client credentials grant.
type OAuth2 struct {
	TokenURL     URL      `yaml:"token_url" config:"required"`
	ClientID     string   `yaml:"client_id" config:"required"`
	ClientSecret Secret   `yaml:"client_secret" config:"required"`
	Scopes       []string `yaml:"scopes"`
	// Params are further parameters of the token request, such as an audience.
	Params map[string]string `yaml:"params"`
}

// AWS is a key with which requests are signed.
type AWS struct {
	Region string `yaml:"region" config:"required"`
	// Service is the name under which the service signs, such as s3 or sqs.
	Service   string `yaml:"service" config:"required"`
	AccessKey Secret `yaml:"access_key" config:"required"`
	SecretKey Secret `yaml:"secret_key" config:"required"`
	// SessionToken comes with a temporary key.
	SessionToken Secret `yaml:"session_token"`
}

// Login sets up MCP's authorization flow.
type Login struct {
	// ClientID names a client that is registered already. Default: the gateway registers one.
	ClientID     string `yaml:"client_id"`
	ClientSecret Secret `yaml:"client_secret"`
	// Scopes default to those that the server asks for.
	Scopes []string `yaml:"scopes"`
	// Roles lists the roles of which a reviewer needs one to log in or out. Default: any reviewer.
	Roles []string `yaml:"roles"`
}

// InjectedHeaders names the headers whose values the gateway supplies, whatever the agent sends.
func (u *Upstream) InjectedHeaders() []string {
	names := slices.Collect(maps.Keys(u.Headers))
	if u.Auth != nil {
		names = append(names, "Authorization")
	}
	return names
}

// AWSKey returns the key with which an upstream's requests are signed, or nil.
func (u *Upstream) AWSKey() *AWS {
	if u == nil || u.Auth == nil {
		return nil
	}
	return u.Auth.AWS
}

// IsS3 reports whether paths are the keys of objects, which are signed in a way of their own.
func (k *AWS) IsS3() bool {
	return slices.Contains([]string{"s3", "s3-object-lambda", "s3-outposts", "s3express"}, k.Service)
}

// FrontsOwnCode reports whether the service hands requests to its customer's code, in which a parameter can mean anything.
func (k *AWS) FrontsOwnCode() bool { return k.Service == "execute-api" || k.Service == "lambda" }

func (o *OAuth2) check(d *decoder, n *node) {
	for _, own := range []string{"grant_type", "client_id", "client_secret", "scope"} {
		if _, given := o.Params[own]; given {
			d.rejectf(n.get("params"), "the gateway sends %s by itself; remove it from params", own)
		}
	}
}

// awsName is the form of a region and of a service. Both are part of each signature.
var awsName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func (k *AWS) check(d *decoder, n *node) {
	if region, known := d.peek(n.get("region")); known && !awsName.MatchString(region) {
		d.rejectf(n.get("region"), "region %q is not a region's code; write it as in eu-west-1", region)
	}
	if service, known := d.peek(n.get("service")); known && (!awsName.MatchString(service) || service != strings.ToLower(service)) {
		d.rejectf(n.get("service"), "service %q is not a signing name; write it in lower case, as in s3 or sqs", service)
	}
}

func (a *Auth) check(d *decoder, n *node) {
	if len(n.pairs) != 1 {
		d.rejectf(n, "auth needs exactly one of oauth2, aws and login")
	}
}

func (l *Login) check(d *decoder, n *node) {
	if n.has("client_secret") && !n.has("client_id") {
		d.rejectf(n.get("client_secret"), "client_secret needs its client_id; add that, or remove both to let the gateway register a client")
	}
}

// checkAuth runs once the upstream's headers are in canonical form.
func (u *Upstream) checkAuth(d *decoder, n *node) {
	if u.Auth == nil {
		return
	}
	if _, both := u.Headers["Authorization"]; both {
		d.rejectf(n.get("auth"), "auth sets the Authorization header, and so does headers; remove one of the two")
	}
	if u.Auth.AWS != nil && u.PreserveHost && u.Host == "" {
		d.rejectf(n.get("preserve_host"), "the gateway would sign for whichever host an agent names, and to S3 that is a bucket; remove preserve_host, or set host")
	}
	if u.Auth.Login != nil && u.Protocol == HTTP {
		d.rejectf(n.get("auth"), `login is for MCP servers; add "protocol: mcp", or use oauth2`)
	}
}
