// Package emailrule judges a list of mail addresses by where the mail would go.
package emailrule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/internal/display"
	"toolgate/rules/finding"
	"toolgate/rules/internal/domain"
)

const (
	codeExternal = "EMAIL_EXTERNAL"
	codeInvalid  = "EMAIL_INVALID"

	// maxNamed bounds the addresses that a finding's Detail names, and that a subject's Words do.
	maxNamed = 4
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{codeExternal: config.High, codeInvalid: config.Deny}}

// copiesField matches the names that APIs give to the lists of copies: cc, Bcc, ccRecipients, bcc_emails, sendCc.
var copiesField = regexp.MustCompile(`(?i:[._-]b?cc)|[a-z](Cc|Bcc|B?CC)`)

var listIndex = regexp.MustCompile(`\.\d`)

// MayBeMissing reports whether a field lists copies, which most mail has none of. An entry that is
// there, as in body.cc.0.email, must have its address: the tool may find one under another name.
func MayBeMissing(field string) bool {
	at := copiesField.FindStringIndex(field)
	return at != nil && !listIndex.MatchString(field[at[1]:])
}

type checker struct {
	finding.Catalog
	domains      []domain.Pattern
	mayBeMissing bool
}

// New returns the checker for an email rule.
func New(rule config.Rule) (finding.Checker, error) {
	c := &checker{Catalog: catalog, mayBeMissing: MayBeMissing(rule.Field.Text)}
	var problems []error
	for _, entry := range rule.Domains {
		typed, subdomains := strings.CutPrefix(entry, "*.")
		name, err := domain.Read(typed)
		if err != nil {
			problems = append(problems, fmt.Errorf(`domains entry %q is not a domain; write it as example.com, or "*.example.com" for its subdomains`, entry))
		}
		c.domains = append(c.domains, domain.Pattern{Name: name, Subdomains: subdomains})
	}
	return c, errors.Join(problems...)
}

func (c *checker) Check(text string, _ bool) []finding.Finding {
	if c.mayBeMissing && strings.Trim(text, " \t") == "" {
		return nil
	}
	outside, err := c.outside(text)
	switch {
	case err != nil:
		return c.Refuse("The list of addresses %v.", err)
	case len(outside) == 0:
		return nil
	}
	return []finding.Finding{c.Finding(codeExternal, "Mail to "+named(outside)+" may leave the allowed domains.")}
}

// outside returns the addresses that may lead out of the rule's domains, sorted and without repeats.
func (c *checker) outside(text string) ([]string, error) {
	list, err := readList(text)
	var outside []string
	for _, a := range list {
		if a.routesOn() || !slices.ContainsFunc(c.domains, func(p domain.Pattern) bool { return p.Matches(a.domain) }) {
			outside = append(outside, a.String())
		}
	}
	slices.Sort(outside)
	return slices.Compact(outside), err
}

func named(addresses []string) string {
	var shown []string
	for _, a := range addresses[:min(len(addresses), maxNamed)] {
		shown = append(shown, finding.Quote(a))
	}
	words := strings.Join(shown, ", ")
	if more := len(addresses) - len(shown); more > 0 {
		words += fmt.Sprintf(" and %d more", more)
	}
	return words
}

// Subject implements finding.Narrower. It is the outside addresses, whoever else the mail goes to.
func (c *checker) Subject(text, _ string) (finding.Subject, bool) {
	outside, err := c.outside(text)
	return finding.Subject{Key: fmt.Sprintf("%q", outside), Words: "mail to " + named(outside)}, err == nil && len(outside) > 0
}

// addressLike matches what is written like an address, valid or not.
var addressLike = regexp.MustCompile(`[^\s<>,;:()"@]+@[^\s<>,;:()"@]+`)

// Locate implements finding.Locator. It points at the outside addresses.
func (c *checker) Locate(text string, codes []string) (parts []display.Span) {
	outside, err := c.outside(text)
	if err != nil || !slices.Contains(codes, codeExternal) {
		return nil
	}
	for _, at := range addressLike.FindAllStringIndex(text, -1) {
		if a, err := readAddress(text[at[0]:at[1]]); err == nil {
			if _, found := slices.BinarySearch(outside, a.String()); found {
				parts = append(parts, display.Span{From: at[0], To: at[1]})
			}
		}
	}
	return parts
}
