// Package domain reads and compares domain names, for the rules on URLs and on mail.
package domain

import (
	"errors"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

const maxBytes = 253

// The errors complete "The host …".
var (
	ErrMalformed = errors.New("is missing or malformed")
	ErrSpelling  = errors.New("has characters that clients read differently; use its xn-- form")
)

// Underscores and hyphens in odd places are common in real names.
var names = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())

// Read returns a name in lower-case ASCII, without a trailing dot. With ErrSpelling it returns the usual reading.
func Read(typed string) (string, error) {
	// Punycode takes quadratic time, so the length is checked before it as well as after.
	if len(typed) > 4*maxBytes {
		return "", ErrMalformed
	}
	ascii, err := names.ToASCII(typed)
	name := strings.TrimSuffix(ascii, ".")
	switch {
	case err != nil || len(name) > maxBytes || slices.ContainsFunc(strings.Split(name, "."), malformed):
		return "", ErrMalformed
	case !oneReading(typed, ascii):
		return name, ErrSpelling
	}
	return name, nil
}

func malformed(label string) bool {
	return label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
}

// oneReading reports whether every edition of IDNA takes typed to ascii: it needed no mapping
// beyond letter case, and has none of the four characters on which the editions disagree.
func oneReading(typed, ascii string) bool {
	plain, err := idna.Punycode.ToASCII(strings.ToLower(typed))
	return err == nil && plain == ascii && !strings.ContainsAny(typed, "ßẞς\u200c\u200d")
}

// Pattern is an entry of a rule's list: example.com, or *.example.com.
type Pattern struct {
	Name string
	// Subdomains says that it stands for the names below Name, at any depth, and not for Name itself.
	Subdomains bool
}

// Matches is for a name that Read has returned.
func (p Pattern) Matches(name string) bool {
	if p.Subdomains {
		return strings.HasSuffix(name, "."+p.Name)
	}
	return name == p.Name
}
