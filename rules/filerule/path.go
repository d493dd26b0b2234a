package filerule

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

const (
	maxBytes    = 4096
	maxSegments = 128
)

// root is where a path starts: one of these, or a Windows drive such as "C:".
type root string

const (
	unknownRoot   root = ""
	slashRoot     root = "/"
	homeRoot      root = "~"
	workspaceRoot root = "."
	anyRoot       root = "**" // only in patterns
)

func (r root) isDrive() bool { return strings.HasSuffix(string(r), ":") }

// Path is a path with its dots resolved. The zero Path is a folder that is not known.
type Path struct {
	root  root
	names []string
	// glob says that a * in a name stands for any text, as it does in a shell.
	glob bool
}

var (
	// someHome is the home folder of whoever runs the tool, where the call does not say which that is.
	someHome = Path{root: homeRoot}
	// Workspace is the folder in which a command starts, where the config does not say which that is.
	Workspace = Path{root: workspaceRoot}
)

// Known reports whether p is not the zero Path.
func (p Path) Known() bool { return p.root != unknownRoot }

func (p Path) or(other Path) Path {
	if p.Known() {
		return p
	}
	return other
}

// Equal reports whether two paths are spelt alike.
func (p Path) Equal(q Path) bool { return p.root == q.root && slices.Equal(p.names, q.names) }

// Name is the last name of a path, or "" for a root.
func (p Path) Name() string {
	if len(p.names) == 0 {
		return ""
	}
	return p.names[len(p.names)-1]
}

func (p Path) String() string {
	return strings.TrimSuffix(string(p.root), "/") + "/" + strings.Join(p.names, "/")
}

// Join resolves a path as a program in the folder p would. Its errors complete "The path …".
func (p Path) Join(text string) (Path, error) {
	switch {
	case len(text) > maxBytes:
		return Path{}, fmt.Errorf("is longer than %d bytes", maxBytes)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, invisible):
		return Path{}, errors.New("has a control or invisible character")
	case strings.HasPrefix(text, "//") || strings.HasPrefix(text, "/??/"):
		return Path{}, errors.New("names a share")
	case strings.Contains(text, `\`):
		return Path{}, errors.New("has a backslash")
	case hasDrive(text):
		p, text = Path{root: root(strings.ToUpper(text[:2]))}, text[2:]
	case strings.HasPrefix(text, "/") && p.root.isDrive():
		p = Path{root: p.root}
	case strings.HasPrefix(text, "/"):
		p = Path{root: slashRoot}
	case !p.Known():
		return Path{}, errors.New("is relative, and the folder that it starts from is not known")
	}
	p.names = append(make([]string, 0, len(p.names)+strings.Count(text, "/")+1), p.names...)
	for name := range strings.SplitSeq(text, "/") {
		switch {
		case name == "" || name == ".":
		case name == ".." && len(p.names) > 0:
			p.names = p.names[:len(p.names)-1]
		case name == "..":
			return Path{}, errors.New("has a .. that leads out of its root")
		case strings.Trim(name, ". ") == "": // Windows drops trailing dots and spaces
			return Path{}, errors.New("has a name of only dots and spaces")
		default:
			p.names = append(p.names, name)
		}
	}
	if len(p.names) > maxSegments {
		return Path{}, fmt.Errorf("has more than %d segments", maxSegments)
	}
	return p, nil
}

var wildcards = regexp.MustCompile(`(\[[^/]*\]|[*?])+`)

// JoinGlob is Join for a shell's glob. The result stands for every path that the glob could match, and for some more.
func (p Path) JoinGlob(text string) (Path, error) {
	for name := range strings.SplitSeq(text, "/") {
		if name != ".." && name != "." && strings.HasPrefix(name, ".") && matchesDotDot(name) {
			return Path{}, errors.New("has a glob that could match the parent folder")
		}
	}
	p, err := p.Join(wildcards.ReplaceAllString(text, "*"))
	p.glob = true
	return p, err
}

// matchesDotDot is for a glob that starts with a dot.
func matchesDotDot(name string) bool {
	rest := strings.ReplaceAll(name[1:], "*", "")
	return rest == "" || rest == "." || rest == "?" || strings.HasPrefix(rest, "[") && strings.HasSuffix(rest, "]")
}

func hasDrive(text string) bool {
	return len(text) >= 3 && text[1:3] == ":/" && 'a' <= text[0]|0x20 && text[0]|0x20 <= 'z'
}

var (
	// A colon with a space after it is prose, as in "Meeting: notes.md", unless one letter before it makes it a drive.
	schemeOrDrive  = regexp.MustCompile(`^([a-zA-Z]:|[a-zA-Z][a-zA-Z0-9+._-]*:([^ ]|$))`)
	percentEncoded = regexp.MustCompile(`(?i)%(2e|2f|5c|00|25)`)
)

// read is Join for a path that is given to a tool, which may trim it, decode it, or take it for a URL.
func (p Path) read(text string) (Path, error) {
	text = strings.ReplaceAll(text, `\`, "/")
	path, err := p.Join(text)
	switch {
	case text == "":
		return Path{}, errors.New("is empty")
	case text[0] == '~':
		return Path{}, errors.New("starts with ~")
	case err != nil:
		return Path{}, err
	case strings.TrimSpace(text) != text:
		return Path{}, errors.New("starts or ends with a space")
	case schemeOrDrive.MatchString(text) && (!hasDrive(text) || strings.HasPrefix(text[2:], "//")):
		return Path{}, errors.New("names a scheme, or a drive with no folder")
	case percentEncoded.MatchString(text):
		return Path{}, errors.New("is percent-encoded")
	}
	return path, nil
}

// readEntry is read for a path in the config, which may start with ~/.
func (p Path) readEntry(text string, home Path) (Path, error) {
	if startsAtHome(text) {
		return home.read("." + text[1:])
	}
	return p.read(text)
}

func startsAtHome(entry string) bool { return entry == "~" || strings.HasPrefix(entry, "~/") }

// invisible includes format characters, some of which macOS ignores when it compares names.
func invisible(r rune) bool {
	return (r < ' ' || r > '~') && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

// under reports whether p is the folder or lies beneath it. Letter case counts, except on a Windows drive.
func (p Path) under(folder Path) bool {
	return p.root == folder.root && len(p.names) >= len(folder.names) &&
		slices.EqualFunc(p.names[:len(folder.names)], folder.names, func(a, b string) bool {
			return a == b || p.root.isDrive() && strings.EqualFold(a, b)
		})
}

// folded gives one spelling to names that some file system takes for the same file: it drops letter
// case, Unicode composition, an NTFS stream suffix, and trailing dots and spaces.
func (p Path) folded() Path {
	p.names = slices.Clone(p.names)
	for i, name := range p.names {
		name, _, _ = strings.Cut(name, ":")
		name = strings.TrimRight(name, ". ")
		if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
			p.names[i] = norm.NFC.String(cases.Fold().String(strings.ToUpper(name)))
		} else {
			p.names[i] = strings.ToLower(name)
		}
	}
	return p
}
