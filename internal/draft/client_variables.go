package draft

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// dialect is the way in which a client writes variables.
type dialect int

const (
	// braces is ${NAME}, ${NAME:-default}, ${env:NAME} and the like. No two clients give one form different meanings.
	braces dialect = iota
	// bareToo adds Gemini CLI's $NAME.
	bareToo
	// verbatim is Claude Desktop's, which has no variables.
	verbatim
)

func dialectOf(path string, entries []*Entry) dialect {
	switch {
	case filepath.Base(path) == "claude_desktop_config.json":
		return verbatim
	case filepath.Base(filepath.Dir(path)) == ".gemini", slices.ContainsFunc(entries, func(e *Entry) bool { return e.value.Find("/httpUrl") != nil }):
		return bareToo
	}
	return braces
}

// value is a client's text, once its variables are known.
type value []piece

type piece struct {
	text string
	// reference is how a config can ask for the text, if it need not hold it.
	reference string
	// secret says that a person gave it when asked.
	secret bool
}

// current is the text as it is now.
func (v value) current() string {
	var text strings.Builder
	for _, p := range v {
		text.WriteString(p.text)
	}
	return text.String()
}

// with adds a piece, joined to the last where both are plain text.
func (v value) with(p piece) value {
	plain := func(p piece) bool { return p.reference == "" && !p.secret }
	if last := len(v) - 1; last >= 0 && plain(v[last]) && plain(p) {
		v[last].text += p.text
		return v
	}
	return append(v, p)
}

// variables expands those of one entry.
type variables struct {
	dialect   dialect
	workspace string
	// own is the entry's env, from which some servers expand their arguments themselves.
	own   map[string]*word
	input func(id string) (string, error)
}

var (
	variable     = regexp.MustCompile(`\$\{[^}]*\}|\$[A-Za-z_]\w*`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

func (v *variables) expand(typed string) (expanded value, _ error) {
	done := 0
	for _, span := range variable.FindAllStringIndex(typed, -1) {
		p, err := v.resolve(typed[span[0]:span[1]], span[0] == 0 && span[1] == len(typed))
		if err != nil {
			return nil, err
		}
		expanded, done = expanded.with(piece{text: typed[done:span[0]]}).with(p), span[1]
	}
	return expanded.with(piece{text: typed[done:]}), nil
}

// resolve looks up one variable. Alone says that it is a whole value.
func (v *variables) resolve(typed string, alone bool) (piece, error) {
	name, inBraces := strings.CutPrefix(strings.TrimSuffix(typed[len("$"):], "}"), "{")
	if v.dialect == verbatim || !inBraces && v.dialect != bareToo {
		return piece{text: typed}, nil
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		text, err := v.input(id)
		return piece{text: text, secret: true}, err
	}
	if path, ok := strings.CutPrefix(name, "file:"); ok {
		return piece{reference: fileReference(withHome(path))}, nil
	}
	switch name {
	case "userHome":
		return piece{text: withHome("~")}, nil
	case "pathSeparator", "/":
		return piece{text: string(filepath.Separator)}, nil
	case "workspaceFolder", "workspaceRoot", "workspaceFolderBasename":
		if v.workspace == "" {
			return piece{}, fmt.Errorf("it uses %s, and this file belongs to no one workspace; write the folder in its place", typed)
		} else if name == "workspaceFolderBasename" {
			return piece{text: filepath.Base(v.workspace)}, nil
		}
		return piece{text: v.workspace}, nil
	}
	name, fallback, hasFallback := strings.Cut(strings.TrimPrefix(name, "env:"), ":-")
	own := v.own[name]
	switch text := os.Getenv(name); {
	case !variableName.MatchString(name):
		return piece{}, fmt.Errorf("it uses %s, which only its client knows; write the value in its place", typed)
	case name == "CLAUDE_PROJECT_DIR" && v.workspace != "":
		return piece{text: v.workspace}, nil
	case text != "":
		return piece{text: text, reference: "${" + name + "}"}, nil
	case hasFallback:
		return piece{text: fallback}, nil
	case own != nil && !strings.Contains(string(*own), typed), !inBraces && !alone && name != strings.ToUpper(name):
		return piece{text: typed}, nil
	}
	return piece{}, fmt.Errorf("it uses %s, which is not set here; export %s", typed, name)
}

// inputsOf asks for each of a file's inputs once. Ask is nil if there is nobody to ask.
func inputsOf(f *ClientFile, ask func(Input) (string, error)) func(id string) (string, error) {
	answers := map[string]string{}
	return func(id string) (_ string, err error) {
		input := Input{ID: id}
		if i := slices.IndexFunc(f.inputs, func(input Input) bool { return input.ID == id }); i >= 0 {
			input = f.inputs[i]
		}
		if _, asked := answers[id]; !asked && ask != nil {
			if answers[id], err = ask(input); err != nil {
				return "", err
			}
		}
		if answer := cmp.Or(answers[id], input.Default); answer != "" {
			return answer, nil
		}
		return "", fmt.Errorf("it uses ${input:%s}, whose value only its client has; give it when asked in a terminal, or write ${env:NAME} in its place", id)
	}
}
