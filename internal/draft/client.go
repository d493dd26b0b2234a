package draft

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// ClientFile is the file in which an MCP client lists its servers.
type ClientFile struct {
	Entries []*Entry

	text    []byte
	dialect dialect
	inputs  []Input
}

// Entry is one server in a client's file.
type Entry struct {
	// Name is the client's name for it.
	Name string
	// Project is the folder under which ~/.claude.json lists it, if it does.
	Project string

	// The rest is set by Prepare and Draft.
	Status Status
	// Upstream is its name in the config, where it is Drafted or Present.
	Upstream string
	// Server is set where it is Drafted.
	Server *Server
	// Cause says why it is Skipped or has Failed, and what to do.
	Cause string
	// Notes tell of what is different behind the gateway.
	Notes []string

	value *hujson.Value
	// workspace is the folder in which its client starts it; empty if that is whichever is open.
	workspace string
	// switchedOff says that a list elsewhere in the file disables it.
	switchedOff bool
	// needsType says that its client asks for a "type".
	needsType bool
	// connected says that it points at the gateway already.
	connected bool
}

// Input is a value for which VS Code asks its user.
type Input struct {
	ID          string `json:"id"`
	Description string `json:"description"`
	Default     string `json:"default"`
}

// ParseClientFile reads JSON, which may have comments and trailing commas. The path says which client's it is.
func ParseClientFile(path string, text []byte) (*ClientFile, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New(`the file is empty, as it is once ">" has sent the output to it; restore it, and send the output to another file`)
	}
	if filepath.Ext(path) == ".toml" {
		return nil, errors.New(`only JSON is read, and not TOML; draft the first server with "gateway init --mcp", and the others with --add too`)
	}
	root, err := hujson.Parse(append(slices.Clip(text), '\n')) // a last comment needs its line break
	if err != nil {
		return nil, fmt.Errorf(`this is not JSON: %s; look there for a missing comma or brace, a curly quote, or a \ that is not doubled`,
			strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	f := &ClientFile{text: text}
	workspace := workspaceOf(path)
	allowed, excluded := decoded[[]string](root.Find("/mcp/allowed")), decoded[[]string](root.Find("/mcp/excluded"))
	for _, pointer := range []string{"/mcpServers", "/servers", "/mcp/servers", "/mcp.servers"} {
		for name, value := range members(root.Find(pointer)) {
			f.Entries = append(f.Entries, &Entry{
				Name: name, value: value, workspace: workspace, needsType: pointer != "/mcpServers",
				switchedOff: slices.Contains(excluded, name) || len(allowed) > 0 && !slices.Contains(allowed, name),
			})
		}
	}
	for folder, project := range members(root.Find("/projects")) {
		disabled := decoded[[]string](project.Find("/disabledMcpServers"))
		for name, value := range members(project.Find("/mcpServers")) {
			f.Entries = append(f.Entries, &Entry{Name: name, Project: folder, value: value, workspace: folder, switchedOff: slices.Contains(disabled, name)})
		}
	}
	if len(f.Entries) == 0 {
		return nil, errors.New(`it lists no servers under "mcpServers" or "servers"; name the file in which your client keeps them`)
	}
	slices.SortFunc(f.Entries, func(a, b *Entry) int { return a.value.StartOffset - b.value.StartOffset })
	seen := map[[2]string]bool{}
	for _, e := range f.Entries {
		key := [2]string{e.Project, e.Name}
		if seen[key] {
			return nil, fmt.Errorf("line %d: the server %q is listed twice; remove or rename one", f.lineOf(e), e.Name)
		}
		seen[key] = true
	}
	f.inputs = decoded[[]Input](cmp.Or(root.Find("/inputs"), root.Find("/mcp/inputs")))
	f.dialect = dialectOf(path, f.Entries)
	return f, nil
}

func (f *ClientFile) lineOf(e *Entry) int {
	return 1 + bytes.Count(f.text[:e.value.StartOffset], []byte("\n"))
}

// workspaceOf is the project that a client's file belongs to. It is empty for a user's own settings.
func workspaceOf(path string) string {
	folder := filepath.Dir(path)
	switch {
	case filepath.Base(path) == ".mcp.json":
		return folder
	case slices.Contains([]string{".vscode", ".cursor", ".gemini"}, filepath.Base(folder)) && !isHome(filepath.Dir(folder)):
		return filepath.Dir(folder)
	}
	return ""
}

func isHome(folder string) bool {
	home, _ := os.Stat(withHome("~"))
	other, _ := os.Stat(folder)
	return os.SameFile(home, other)
}

// members yields those of an object, and nothing for any other value or for nil.
func members(v *hujson.Value) func(func(name string, value *hujson.Value) bool) {
	return func(yield func(string, *hujson.Value) bool) {
		object, ok := cmp.Or(v, &hujson.Value{}).Value.(*hujson.Object)
		for i := 0; ok && i < len(object.Members); i++ {
			ok = yield(decoded[string](&object.Members[i].Name), &object.Members[i].Value)
		}
	}
}

// decodeJSON takes the last of repeated members, as clients do.
func decodeJSON[T any](v *hujson.Value) (result T, _ error) {
	if v == nil {
		return result, nil
	}
	standard := v.Clone()
	standard.Standardize()
	err := json.Unmarshal(standard.Pack(), &result, jsontext.AllowDuplicateNames(true))
	return result, err
}

// decoded is decodeJSON for a value that may have another shape in some client, and is then ignored.
func decoded[T any](v *hujson.Value) T {
	result, _ := decodeJSON[T](v)
	return result
}

// movedKeys say how to reach a server, which is now the gateway's business. An entry keeps its other keys.
var movedKeys = []string{
	"type", "transport", "transportType", "command", "args", "env", "envFile", "cwd", "dev", "url", "httpUrl", "serverUrl", "headers", "oauth", "auth",
}

// Rewritten is the whole file, in which each guarded server's entry runs "program connect ADDRESS".
// Every other byte is as it was.
func (f *ClientFile) Rewritten(program string, address func(upstream string) string) []byte {
	var out []byte
	done := 0
	for _, e := range f.Entries {
		if !e.Replaced() {
			continue
		}
		fields := []string{`"command": ` + jsonText(program), `"args": ["connect", ` + jsonText(address(e.Upstream)) + `]`}
		if e.needsType || e.value.Find("/type") != nil {
			fields = slices.Insert(fields, 0, `"type": "stdio"`)
		}
		for name, value := range members(e.value) {
			if !slices.Contains(movedKeys, name) {
				fields = append(fields, jsonText(name)+": "+string(f.text[value.StartOffset:value.EndOffset]))
			}
		}
		object := e.value.Value.(*hujson.Object) // it has been decoded
		opening := lineBreakBefore(f.text[e.value.StartOffset:object.Members[0].Name.StartOffset])
		closing := lineBreakBefore(f.text[object.Members[len(object.Members)-1].Value.EndOffset : e.value.EndOffset-len("}")])
		out = append(out, f.text[done:e.value.StartOffset]...)
		out = append(out, "{"+opening+strings.Join(fields, ","+cmp.Or(opening, " "))+closing+"}"...)
		done = e.value.EndOffset
	}
	return append(out, f.text[done:]...)
}

// lineBreakBefore returns the line break and the indentation with which a text ends, if it does.
func lineBreakBefore(text []byte) string {
	rest, found := bytes.CutSuffix(bytes.TrimRight(text, " \t"), []byte("\n"))
	if !found {
		return ""
	}
	return string(text[len(bytes.TrimSuffix(rest, []byte("\r"))):])
}

func jsonText(text string) string {
	quoted, _ := jsontext.AppendQuote(nil, text) // what is not UTF-8 is replaced
	return string(quoted)
}
