package filerule

import (
	"fmt"
	"slices"
	"strings"

	"toolgate/config"
)

// Bounds is a rule's base, within, protect and except. File and shell rules judge paths by it.
type Bounds struct {
	// Base is the folder that the rule's own relative paths start from, and Start the one that a call's do. Each may be unknown.
	Base, Start Path
	// Home is what ~ stands for.
	Home Path

	anywhere        bool
	within          []Path
	protect, except []Pattern
}

// Site is the folders of the machine on which a call runs. Only a hook's call says what they are; for any other they are unknown.
type Site struct {
	Workspace, Folder, Home Path
}

// NewBounds takes as a rule's base, where it has none, the site's workspace or else defaultBase.
func NewBounds(rule config.Rule, site Site, defaultBase Path) (*Bounds, error) {
	b := &Bounds{Base: site.Workspace.or(defaultBase), Home: site.Home.or(someHome), anywhere: rule.Within == nil}
	if rule.Base != "" {
		var err error
		if b.Base, err = site.Workspace.readEntry(rule.Base, b.Home); err != nil {
			return nil, fmt.Errorf("base %q %w; write a directory such as /workspace", rule.Base, err)
		}
	}
	b.Start = site.Folder.or(b.Base)
	for _, entry := range rule.Within {
		folder, err := b.Base.readEntry(entry, b.Home)
		if err != nil {
			return nil, fmt.Errorf("within entry %q %w; write a directory such as /workspace", entry, err)
		}
		if strings.Contains(entry, "*") {
			return nil, fmt.Errorf("within entry %q is a glob; name the directory, which covers everything under it", entry)
		}
		b.within = append(b.within, folder)
	}
	for _, entry := range rule.Protect {
		patterns, err := b.Patterns(entry)
		if err != nil {
			return nil, fmt.Errorf(`protect entry %q %w; write it as /workspace/.git or "**/.env"`, entry, err)
		}
		if startsAtHome(entry) && site.Home.Known() { // it still covers the usual home folders too
			usual, _ := (&Bounds{Home: someHome}).Patterns(entry)
			patterns = append(patterns, usual...)
		}
		for _, t := range patterns {
			b.protect = append(b.protect, t.protecting()...)
		}
	}
	for _, entry := range rule.Except {
		patterns, err := b.Patterns(entry)
		if err != nil {
			return nil, fmt.Errorf(`except entry %q %w; write it as /workspace/.git/HEAD or "**/.env.example"`, entry, err)
		}
		b.except = append(b.except, patterns...)
	}
	return b, nil
}

// Outside reports whether a path may lie outside the folders of `within`.
func (b *Bounds) Outside(p Path) bool { return !b.anywhere && !slices.ContainsFunc(b.within, p.under) }

// Protects reports whether a path may be protected, or lie under one that is.
func (b *Bounds) Protects(p Path) bool { return b.protectsBy(p, Pattern.covers) }

// ProtectsBelow reports whether the literal part of a protected path may lie under this one.
func (b *Bounds) ProtectsBelow(p Path) bool { return b.protectsBy(p, Pattern.liesUnder) }

func (b *Bounds) protectsBy(p Path, applies func(Pattern, Path) bool) bool {
	folded := p.folded()
	if !slices.ContainsFunc(b.protect, func(t Pattern) bool { return applies(t, folded) }) {
		return false
	}
	// An exception must be spelt exactly, and hold for all that a glob could match.
	if i := slices.IndexFunc(p.names, func(name string) bool { return strings.Contains(name, "*") }); p.glob && i >= 0 {
		p.names = p.names[:i]
	}
	return !slices.ContainsFunc(b.except, func(t Pattern) bool { return t.covers(p) })
}

// HoldsRoot reports whether a path may be the base or a folder of `within`, a folder above one, or all that is in one.
func (b *Bounds) HoldsRoot(p Path) bool {
	if p.glob && p.Name() == "*" {
		p.names = p.names[:len(p.names)-1]
	}
	p = p.folded()
	holds := func(folder Path) bool {
		return Pattern{root: folder.root, names: folder.folded().names, literal: true}.liesUnder(p)
	}
	return len(p.names) == 0 || holds(b.Base) || slices.ContainsFunc(b.within, holds)
}
