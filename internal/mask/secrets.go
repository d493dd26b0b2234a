package mask

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"toolgate/config"
	"toolgate/internal/request"
)

// This file is which of the values that the gateway injects are credentials.

const (
	// These are the least lengths of a credential whose name says that it is one, and of any other.
	// A shorter value would be found in much that is no quote of it.
	leastNamed, leastUnnamed = 6, 12
	// maxRetired bounds the credentials that are remembered after they have been replaced.
	maxRetired = 64
)

// Secrets knows the credentials of a config, and those that they have lately replaced: an answer
// that is under way or stored may quote one. It is safe for concurrent use.
type Secrets struct {
	settings []setting
	// issued passes from each config to the next.
	issued *issuedTokens

	mu sync.Mutex
	// values are those of settings, as they were when set was made.
	values []string
	// tokens are those of issued, as they were when set was made.
	tokens *[]string
	// known has the credentials, the newest last.
	known []string
	set   *patternSet
}

// setting is a header, a variable, an argument or an address that the gateway gives an upstream.
type setting struct {
	name  string
	value config.Secret
}

// NewSecrets finds the credentials of every upstream, since one may know another's.
func NewSecrets(cfg *config.Config) *Secrets {
	s := &Secrets{issued: &issuedTokens{}}
	add := func(values map[string]config.Secret) {
		for name, value := range values {
			s.settings = append(s.settings, setting{name, value})
		}
	}
	for _, up := range cfg.Upstreams {
		add(up.Headers)
		add(up.Env)
		add(authSecrets(up.Auth))
		s.settings = append(s.settings, setting{value: up.Proxy})
		if address := up.URL.Parsed; address != nil { // an MCP server's may have a query
			s.settings = append(s.settings, setting{value: config.NewSecret(address.String())})
		}
		for i, word := range up.Command {
			if i < len(up.TypedCommand) && word != up.TypedCommand[i] { // a reference has brought something in
				s.settings = append(s.settings, argument(word))
			}
		}
	}
	for _, tool := range cfg.Tools {
		for _, r := range ownRequests(tool) {
			add(r.Headers)
			for _, inserted := range r.Inserted {
				s.settings = append(s.settings, setting{value: inserted})
			}
		}
	}
	return s
}

// authSecrets gives each secret of an upstream's `auth` a name that says it is one.
func authSecrets(auth *config.Auth) map[string]config.Secret {
	switch {
	case auth == nil:
		return nil
	case auth.OAuth2 != nil:
		return map[string]config.Secret{"client_secret": auth.OAuth2.ClientSecret}
	case auth.AWS != nil:
		return map[string]config.Secret{"access_key": auth.AWS.AccessKey, "secret_key": auth.AWS.SecretKey, "session_token": auth.AWS.SessionToken}
	default:
		return map[string]config.Secret{"client_secret": auth.Login.ClientSecret}
	}
}

func argument(word string) setting {
	if name, value, found := strings.Cut(word, "="); found && strings.HasPrefix(name, "-") {
		return setting{name, config.NewSecret(value)}
	}
	return setting{value: config.NewSecret(word)}
}

// ownRequests lists those that the gateway makes by itself for a tool.
func ownRequests(tool *config.Tool) (requests []config.Request) {
	for _, read := range tool.Before {
		requests = append(requests, read.Request)
	}
	if tool.Reconcile != nil {
		requests = append(requests, tool.Reconcile.Request)
	}
	if tool.Undo != nil {
		for _, action := range tool.Undo.Actions {
			requests = append(requests, action.Request)
		}
	}
	return requests
}

// Inherit takes over what was known under the config that this one replaces. It comes before any other use.
func (s *Secrets) Inherit(old *Secrets) {
	old.patterns()
	old.mu.Lock()
	defer old.mu.Unlock()
	s.known, s.issued = slices.Clone(old.known), old.issued
}

// Learn adds a token that has been issued for an upstream. It is cheap if the token is known.
func (s *Secrets) Learn(upstream, token string) { s.issued.add(upstream, token) }

// OfAuth returns the secrets of an upstream's `auth`, and the latest tokens that they have got.
func (s *Secrets) OfAuth(up *config.Upstream) []string {
	found := s.issued.of(up.Name)
	for name, secret := range authSecrets(up.Auth) {
		found = append(found, CredentialsIn(name, secret.Value())...)
	}
	return found
}

// patterns returns what to look for now. A setting that is read from a file may have changed.
func (s *Secrets) patterns() *patternSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	tokens := s.issued.all.Load()
	if s.set != nil && s.tokens == tokens && slices.EqualFunc(s.settings, s.values, func(now setting, was string) bool { return now.value.Value() == was }) {
		return s.set
	}
	var current []string
	s.values = s.values[:0]
	for _, setting := range s.settings {
		value := setting.value.Value()
		s.values, current = append(s.values, value), append(current, CredentialsIn(setting.name, value)...)
	}
	retired := slices.DeleteFunc(s.known, func(c string) bool { return slices.Contains(current, c) })
	s.known = slices.Concat(retired[max(len(retired)-maxRetired, 0):], current)

	credentials := s.known
	if s.tokens = tokens; tokens != nil {
		credentials = slices.Concat(s.known, *tokens)
	}
	var sought []string
	for _, credential := range credentials {
		sought = append(sought, spellings(credential)...)
	}
	slices.Sort(sought)
	patterns := slices.Clone(shapes)
	for _, text := range slices.Compact(sought) {
		patterns = append(patterns, pattern{start: text, insideWords: true})
	}
	s.set = newPatternSet(patterns)
	return s.set
}

var (
	secretName = regexp.MustCompile(`(?i)(key|token|secret|pass(word|wd|phrase)?|pwd|webhook|[-_]pat)$`)
	// plainName ends the name of a setting that says what or where, and lets nobody in.
	plainName = regexp.MustCompile(`(?i)^(accept|content)|(^|[-_])(agent|version|beta|account|org|organization|project|tenant|id|name|user|username|email|` +
		`host|origin|referer|region|dir|path|file|mode|method|type|model|lang|tz|prefer|control|ur[il])$`)
)

// CredentialsIn returns the parts of a setting's value that are, or may be, credentials.
func CredentialsIn(name, value string) []string {
	if u, err := url.Parse(value); err == nil && u.Host != "" && !secretName.MatchString(name) {
		password, _ := u.User.Password()
		found := atLeast(leastNamed, password)
		for key, values := range u.Query() {
			found = append(found, CredentialsIn(key, values[0])...)
		}
		return found
	}
	switch named := secretName.MatchString(name) || request.IsCredential(name); {
	case plainName.MatchString(name):
		return nil
	case named && strings.HasSuffix(strings.ToLower(name), "authorization"):
		return credentialsOfScheme(value)
	case named:
		return append(atLeast(leastNamed, value), parameters(value)...)
	case strings.IndexAny(value, "/~.") == 0: // a path
		return nil
	case strings.Contains(value, " "):
		return atLeast(leastUnnamed, strings.Fields(value)...)
	default:
		return atLeast(leastUnnamed, value)
	}
}

// credentialsOfScheme reads a value such as "Bearer abc".
func credentialsOfScheme(value string) []string {
	scheme, token, hasScheme := strings.Cut(value, " ")
	if token = strings.TrimSpace(token); !hasScheme {
		token = value
	}
	found := append(atLeast(leastNamed, token), parameters(token)...)
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "Basic") {
		user, password, _ := strings.Cut(string(pair), ":")
		found = append(found, atLeast(leastNamed, string(pair), password)...)
		if !strings.Contains(user, "@") { // some services take the key for the user's name
			found = append(found, atLeast(leastUnnamed, user)...)
		}
	}
	return found
}

// parameters returns the long values in text such as `Bearer abc`, `a=1; session=abc` or `token="abc"`.
func parameters(text string) []string {
	return atLeast(leastUnnamed, strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`=;," `, r) })...)
}

func atLeast(length int, values ...string) []string {
	return slices.DeleteFunc(values, func(v string) bool { return len(v) < length })
}

// spellings returns what to look for to find a credential. The scanner sees through escapes by itself.
func spellings(credential string) []string {
	all := []string{credential, unescaped(credential), unescaped(url.QueryEscape(credential)), unescaped(strings.Trim(strconv.QuoteToASCII(credential), `"`))}
	// In base64, as in Basic auth, its spelling depends on how many bytes stand before it.
	// The characters at each end that depend on its neighbours are left out.
	for before := range 3 {
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := encoding.EncodeToString(append(make([]byte, before), credential...))
			all = append(all, atLeast(leastUnnamed, encoded[(before*8+5)/6:(before+len(credential))*8/6])...)
		}
	}
	return all
}
