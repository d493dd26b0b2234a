// Package filerule judges a file path by its text. It never looks at a disk.
package filerule

import (
	"slices"
	"strings"

	"toolgate/config"
	"toolgate/rules/finding"
)

const (
	codeInvalid   = "FILE_INVALID"
	codeOutside   = "FILE_OUTSIDE"
	codeProtected = "FILE_PROTECTED"
)

var catalog = finding.Catalog{InvalidCode: codeInvalid, Levels: map[string]config.Level{
	codeInvalid: config.Deny, codeOutside: config.Deny, codeProtected: config.Deny,
}}

type checker struct {
	finding.Catalog
	bounds *Bounds
}

// New returns the checker for a file rule.
func New(rule config.Rule) (finding.Checker, error) { return NewAt(rule, Site{}) }

// NewAt is New for the calls that run at one site.
func NewAt(rule config.Rule, site Site) (finding.Checker, error) {
	bounds, err := NewBounds(rule, site, Path{})
	if err != nil {
		return nil, err
	}
	return &checker{catalog, bounds}, nil
}

func (c *checker) Check(text string, write bool) (found []finding.Finding) {
	path, err := c.bounds.Start.read(text)
	switch {
	case err != nil:
		return c.Refuse("The path %s %v.", finding.Quote(text), err)
	case climbs(text) && !c.bounds.Base.Known():
		return c.Refuse("The path %s has a .. segment; write it without one.", finding.Quote(text))
	case climbs(text) && (c.bounds.Outside(path) || c.bounds.anywhere && !path.under(c.bounds.Base)):
		return c.Refuse("The path %s has a .. segment that leads out of the allowed directories.", finding.Quote(text))
	}
	add := func(code, problem string) {
		found = append(found, c.Finding(code, "The path "+finding.Quote(text)+" "+problem+"."))
	}
	if c.bounds.Outside(path) {
		add(codeOutside, "is outside the allowed directories")
	}
	if c.bounds.Protects(path) {
		add(codeProtected, "is protected")
	} else if write && c.bounds.ProtectsBelow(path) {
		add(codeProtected, "contains a protected one")
	}
	return found
}

func climbs(text string) bool {
	return slices.Contains(strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' }), "..")
}
