package mask

import "strings"

// charset is a set of bytes.
type charset [256]bool

func charsetOf(chars string) *charset {
	var set charset
	for _, c := range []byte(chars) {
		set[c] = true
	}
	return &set
}

const (
	upperAndDigits   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	lettersAndDigits = upperAndDigits + "abcdefghijklmnopqrstuvwxyz"
)

var (
	wordChars   = charsetOf(lettersAndDigits)
	urlChars    = charsetOf(lettersAndDigits + "-_")
	dottedChars = charsetOf(lettersAndDigits + "-_.")
	base64Chars = charsetOf(lettersAndDigits + "+/=")
	keyChars    = charsetOf(lettersAndDigits + "+/=-:, \t\r\n")
)

// shapes are the well-known secrets. docs/masks.md has the same list.
var shapes = func() (all []pattern) {
	for _, kind := range []struct {
		starts string
		pattern
	}{
		{"AKIA ASIA", pattern{rest: charsetOf(upperAndDigits), least: 16, most: 16}}, // AWS
		{"ghp_ gho_ ghu_ ghs_ ghr_", pattern{rest: urlChars, least: 20}},             // GitHub
		{"github_pat_ glpat-", pattern{rest: urlChars, least: 20}},                   // GitHub, GitLab
		{"xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-1-", pattern{rest: urlChars, least: 10}},
		{"hooks.slack.com/services/", pattern{rest: base64Chars, least: 30}},
		{"sk_live_ sk_test_ rk_live_ rk_test_", pattern{rest: wordChars, least: 10}},   // Stripe
		{"whsec_", pattern{rest: base64Chars, least: 20}},                              // webhooks' signing keys
		{"sk-ant- sk-proj- sk-svcacct- sk-admin-", pattern{rest: urlChars, least: 20}}, // Anthropic, OpenAI
		{"sk-", pattern{rest: wordChars, least: 20}},
		{"AIza GOCSPX-", pattern{rest: urlChars, least: 28}}, // Google
		{"ya29.", pattern{rest: dottedChars, least: 20}},
		{"npm_ hf_ shpat_", pattern{rest: wordChars, least: 30}}, // npm, Hugging Face, Shopify
		{"pypi-AgE", pattern{rest: urlChars, least: 30}},
		{"SG.", pattern{rest: dottedChars, least: 66, most: 67}}, // SendGrid, and perhaps a full stop
		// A JSON Web Token starts with {"alg":, {"typ": or {"kid":.
		{"eyJhbGciOi eyJ0eXAiOi eyJraWQiOi", pattern{rest: dottedChars, least: 20}},
	} {
		for start := range strings.FieldsSeq(kind.starts) {
			kind.start = start
			all = append(all, kind.pattern)
		}
	}
	// With any other header, its claims and its signature are still found.
	all = append(all, pattern{start: ".eyJ", rest: dottedChars, least: 30, insideWords: true})
	for _, label := range []string{"PRIVATE KEY", "RSA PRIVATE KEY", "DSA PRIVATE KEY", "EC PRIVATE KEY", "OPENSSH PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "PGP PRIVATE KEY BLOCK"} {
		all = append(all,
			pattern{start: "-----BEGIN " + label + "-----", rest: keyChars, insideWords: true, role: keyStart},
			pattern{start: "-----END " + label + "-----", insideWords: true, role: keyEnd})
	}
	return all
}()
