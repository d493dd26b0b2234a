// Package draft writes first configs for people to edit.
package draft

import (
	"bytes"
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"toolgate/config"
)

// Starter is a short config to begin from by hand.
//
//go:embed starter.yaml
var Starter string

//go:embed draft.yaml.tmpl
var layout string

var page = template.Must(template.New("draft").Funcs(template.FuncMap{"quote": quote, "scalar": scalar, "comment": oneLine}).Parse(layout))

// Draft is a config made from a service's own description.
type Draft struct {
	Title     string
	Choice    Choice
	Upstreams []Upstream
	Tools     []*Tool
	// Notes tell of what could not be drafted.
	Notes []string
}

// Upstream is one of the servers that a description names.
type Upstream struct {
	Name string
	apiServer
}

// Tool is one drafted tool.
type Tool struct {
	Name  string
	About string
	Notes []string
	// Upstream is empty where the draft has only one.
	Upstream string
	Match    string
	// Effect is empty unless it is a guess against the method, which a note then explains.
	Effect  config.Effect
	Summary string
	Redact  []string
	Money   []Money
	// Undo is a request line. It is written as a comment, since only a person can
	// tell whether it leaves nothing behind.
	Undo string
}

// Held reports whether the tool's calls wait for a person, as all do but reads.
func (t *Tool) Held() bool { return t.Effect != config.Read }

// HasMoney reports whether any tool has thresholds.
func (d *Draft) HasMoney() bool {
	return slices.ContainsFunc(d.Tools, func(t *Tool) bool { return t.Money != nil })
}

// HasUndo reports whether any tool has a suggested undo.
func (d *Draft) HasUndo() bool {
	return slices.ContainsFunc(d.Tools, func(t *Tool) bool { return t.Undo != "" })
}

// YAML is the draft as a commented config file.
func (d *Draft) YAML() ([]byte, error) {
	var out bytes.Buffer
	err := page.Execute(&out, d)
	return out.Bytes(), err
}

// quote makes a YAML string that the config's loader does not expand. Go's
// escapes are all YAML's too.
func quote(text string) string { return strconv.Quote(Literal(text)) }

// Literal is text as a config has to write it, so that nothing in it is taken for a reference.
func Literal(text string) string { return strings.ReplaceAll(text, "${", "$${") }

var needsNoQuotes = regexp.MustCompile(`^[A-Za-z][\w-]*$`)

// scalar quotes a name only if YAML needs that.
func scalar(name string) string {
	if needsNoQuotes.MatchString(name) && !strings.EqualFold(name, "null") {
		return name
	}
	return quote(name)
}

var (
	accent       = regexp.MustCompile(`\p{Mn}`)
	unfitForName = regexp.MustCompile(`[^a-z0-9_-]+`)
)

// FitName turns any text into a name for an upstream, which is also a segment of its address.
func FitName(text string) string {
	text = accent.ReplaceAllString(norm.NFD.String(strings.ToLower(text)), "")
	return cmp.Or(strings.Trim(fmt.Sprintf("%.40s", unfitForName.ReplaceAllString(text, "-")), "-_"), "mcp")
}

// oneLine leaves nothing that could end a comment, or hide part of it.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) }), " ")
}

var htmlTag = regexp.MustCompile(`</?(p|a|b|i|em|strong|code|br)\b[^<>]*>`)

// prose is the first sentence of a text, fit to stand in a template.
func prose(text string) string {
	const longest = 100
	text, _, _ = strings.Cut(oneLine(htmlTag.ReplaceAllString(text, "")), ". ")
	if runes := []rune(text); len(runes) > longest {
		text = string(runes[:longest]) + "…"
	}
	return strings.NewReplacer("{", "(", "}", ")").Replace(strings.TrimSuffix(text, "."))
}

// words splits a name such as listAPIKeys or unit_amount into lower-case ASCII words.
func words(name string) []string {
	var spaced []byte
	at := func(i int, from, to byte) bool { return i >= 0 && i < len(name) && from <= name[i] && name[i] <= to }
	for i := range len(name) {
		switch {
		case at(i, 'A', 'Z'):
			if !at(i-1, 'A', 'Z') || at(i+1, 'a', 'z') {
				spaced = append(spaced, ' ')
			}
			spaced = append(spaced, name[i]-'A'+'a')
		case at(i, 'a', 'z'), at(i, '0', '9'):
			spaced = append(spaced, name[i])
		default:
			spaced = append(spaced, ' ')
		}
	}
	return strings.Fields(string(spaced))
}

// names hands out distinct names, numbering those that are asked for again.
type names map[string]int

func (n names) claim(wanted string) string {
	name := wanted
	for n[name] > 0 {
		n[wanted]++
		name = wanted + "_" + strconv.Itoa(n[wanted])
	}
	n[name] = 1
	return name
}
