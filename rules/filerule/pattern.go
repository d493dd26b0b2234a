package filerule

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const globCharacters = "*?[{"

// Pattern is a path or a glob from the config, with no braces left in it.
type Pattern struct {
	root  root
	names []string
	// literal says that no character is special.
	literal bool
	// inherited counts the first names, which are those of the folder that the entry starts from, and so no globs.
	inherited int
}

// Patterns returns the patterns that an entry stands for. A glob is also tried as a literal, since names such as [id] exist.
// Its errors complete "The entry …".
func (b *Bounds) Patterns(entry string) ([]Pattern, error) {
	from := b.Base
	if strings.HasPrefix(entry, "**") {
		from = Path{root: anyRoot}
	} else if startsAtHome(entry) {
		from = b.Home
	}
	p, err := from.readEntry(entry, b.Home)
	if err != nil {
		return nil, err
	}
	patterns := []Pattern{{root: p.root, names: p.names, literal: true}}
	if !strings.ContainsAny(entry, globCharacters) {
		return patterns, nil
	}
	inherited := 0
	for inherited < min(len(from.names), len(p.names)) && from.names[inherited] == p.names[inherited] {
		inherited++
	}
	glob := strings.Join(p.names[inherited:], "/")
	if !doublestar.ValidatePattern(glob) {
		return nil, errors.New("is not a valid glob: a bracket or brace is not closed")
	}
	for _, choice := range expandBraces(glob) {
		names := slices.Concat(p.names[:inherited], strings.FieldsFunc(choice, func(r rune) bool { return r == '/' }))
		patterns = append(patterns, Pattern{root: p.root, names: names, inherited: inherited})
	}
	return patterns, nil
}

// expandBraces turns a{b,c} into ab and ac, from the innermost braces outwards.
func expandBraces(glob string) (choices []string) {
	open := strings.LastIndex(glob, "{")
	inner, after, closed := strings.Cut(glob[open+1:], "}")
	if open < 0 || !closed {
		return []string{glob}
	}
	for choice := range strings.SplitSeq(inner, ",") {
		choices = append(choices, expandBraces(glob[:open]+choice+after)...)
	}
	return choices
}

// Matches reports whether the pattern matches the whole of a path. If that is a glob, one path that it could match is enough.
func (t Pattern) Matches(p Path) bool { return t.sharesRoot(p) && t.matchesNames(p, false) }

// covers is Matches for the path or a folder above it.
func (t Pattern) covers(p Path) bool { return t.sharesRoot(p) && t.matchesNames(p, true) }

// liesUnder reports whether a literal pattern is the path or lies beneath it.
func (t Pattern) liesUnder(p Path) bool {
	if !t.literal || len(t.names) < len(p.names) || t.root == anyRoot && p.root != slashRoot {
		return false
	}
	t.names = t.names[:len(p.names)]
	return t.Matches(p)
}

// sharesRoot allows for a path with no drive being on any.
func (t Pattern) sharesRoot(p Path) bool {
	return t.root == p.root || t.root == anyRoot || t.root == slashRoot && p.root.isDrive() || t.root.isDrive() && p.root == slashRoot
}

func (t Pattern) matchesNames(p Path, orAbove bool) bool {
	// After a mismatch, the latest ** takes one more name and the match goes on from there.
	afterStars, taken := -1, 0
	for i, j := 0, 0; ; {
		switch {
		case i == len(t.names) && (orAbove || j == len(p.names)):
			return true
		case i < len(t.names) && t.mayBeGlob(i) && t.names[i] == "**":
			i++
			afterStars, taken = i, j
		case i < len(t.names) && j < len(p.names) && t.matchesName(i, p.names[j], p.glob):
			i, j = i+1, j+1
		case afterStars >= 0 && taken < len(p.names):
			taken++
			i, j = afterStars, taken
		default:
			return false
		}
	}
}

func (t Pattern) mayBeGlob(i int) bool { return !t.literal && i >= t.inherited }

func (t Pattern) matchesName(i int, name string, glob bool) bool {
	own := t.names[i]
	ownIsGlob := t.mayBeGlob(i) && strings.ContainsAny(own, globCharacters)
	switch {
	case !glob || !strings.Contains(name, "*"):
		return own == name || ownIsGlob && doublestar.MatchUnvalidated(own, name)
	case name[0] == '*' && strings.HasPrefix(own, "."): // a shell's wildcard does not match a leading dot
		return false
	case !ownIsGlob:
		matches, err := path.Match(name, own)
		return matches || err != nil
	}
	// Two globs can match one name unless their literal starts, or their literal ends, differ.
	ownStart, ownEnd := literalEnds(own)
	start, end := literalEnds(name)
	return (strings.HasPrefix(start, ownStart) || strings.HasPrefix(ownStart, start)) && (strings.HasSuffix(end, ownEnd) || strings.HasSuffix(ownEnd, end))
}

func literalEnds(glob string) (start, end string) {
	return glob[:strings.IndexAny(glob, globCharacters)], glob[strings.LastIndexAny(glob, "*?]")+1:]
}

// homes are where systems usually keep home folders, folded.
var homes = [][]string{{"root"}, {"home", "*"}, {"users", "*"}}

// protecting returns a pattern folded, and with it the other ways to write a path in a home folder.
func (t Pattern) protecting() []Pattern {
	t.names = Path{names: t.names}.folded().names
	all := []Pattern{t}
	for _, home := range homes {
		if t.root == homeRoot {
			all = append(all, Pattern{root: slashRoot, names: slices.Concat(home, t.names)})
		} else if len(t.names) >= len(home) && t.names[0] == home[0] {
			all = append(all, Pattern{root: homeRoot, names: t.names[len(home):], literal: t.literal, inherited: t.inherited - len(home)})
		}
	}
	return all
}
