package hostsettings

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"toolgate/internal/hook"
)

const (
	// marker ends each installed command, and is how it is found again.
	marker = " # toolgate"
	// blocking wraps the command before a tool. The hosts run the tool after any end but
	// exit 2, and two of them even then unless a reason is given. So the shell must outlive
	// a program that is missing or killed, and a signal, which "pkill -f gateway" also sends
	// to it. There are no braces, since Codex uses the user's shell, which may be fish.
	blocking = "trap true HUP INT TERM; %s || ! echo 'Toolgate did not let this tool run.' >&2 || exit 2"
	// harmless wraps the command for other events, where exit 2 would hide a tool's result.
	harmless = "%s || exit 0"
	// quickStart spares the program two garbage collections while its libraries initialize,
	// which is before it could ask for that itself.
	quickStart = "GOGC=400 "

	// hostTimeout is when a host gives up on the hook and runs the tool. The hook keeps
	// its own time, so this is near the longest timer that Node can set: a shorter one
	// could run out while the host is suspended or the laptop sleeps.
	hostTimeout = 21 * 24 * time.Hour
)

// Hook is the command that a host is to run for each event.
type Hook struct {
	Args []string
	// The command reads its token from TokenFile. Without one, any Token is saved in a file of its own.
	TokenFile, Token string
}

type group struct {
	Hooks []handler `json:"hooks"`
}

type handler struct {
	Type    string `json:"type"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

// groupFor has no matcher, and so applies to every tool.
func (h Host) groupFor(event string, run Hook) group {
	wrapper := harmless
	if h.Name.Moments()[event] == hook.BeforeTool {
		wrapper = blocking
	}
	command := fmt.Sprintf(wrapper, quickStart+ShellWords(run.Args...)) + marker
	return group{[]handler{{Type: "command", Command: command, Timeout: int64(hostTimeout / h.timeoutUnit)}}}
}

// ShellWords writes a command so that a POSIX shell reads the same words back.
func ShellWords(words ...string) string {
	plain := regexp.MustCompile(`^[\w./:@+-]+$`)
	// Gemini CLI expands $NAME anywhere in its settings, so a quote follows each $.
	escape := strings.NewReplacer(`'`, `'\''`, `$`, `$''`)
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plain.MatchString(word) {
			quoted[i] = "'" + escape.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// withHook returns settings that have the hook once for each event. It goes last,
// since Codex remembers by position which hooks its user trusts.
func (h Host) withHook(text []byte, run Hook) ([]byte, error) {
	if len(bytes.Trim(text, whitespace+byteOrderMark)) == 0 {
		text = slices.Concat(text, []byte("{}"+newlineOf(text)))
	}
	d, err := h.parseSettings(text)
	if err != nil {
		return nil, err
	}
	for _, event := range h.events() {
		if d, err = d.ensure(event, h.groupFor(event, run)); err != nil {
			return nil, err
		}
	}
	return d.text, nil
}

// withoutHook returns settings without any installed hook, or nil if nothing else was there.
func (h Host) withoutHook(text []byte) ([]byte, error) {
	if !bytes.Contains(text, []byte(marker)) {
		return text, nil
	}
	d, err := h.parseSettings(text)
	if err != nil {
		return nil, err
	}
	for _, event := range h.events() {
		if d, err = d.removeInstalled(event, 0); err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(d.text, text) && string(bytes.Join(bytes.Fields(d.text), nil)) == "{}" {
		return nil, nil
	}
	return d.text, nil
}

// parseSettings also checks the shape of the parts that will be edited.
func (h Host) parseSettings(text []byte) (*document, error) {
	d, err := parse(text)
	if err != nil {
		return nil, err
	}
	if d.root.Value.Kind() != '{' {
		return nil, fmt.Errorf("line %d: the settings must be an object, in { }", lineAt(text, d.root.StartOffset))
	}
	if err := d.checkMember(&d.root, "hooks", '{', "an object, in { }"); err != nil {
		return nil, err
	}
	for _, event := range h.events() {
		if err := d.checkMember(d.root.Find("/hooks"), event, '[', "a list, in [ ]"); err != nil {
			return nil, err
		}
	}
	return d, nil
}

func (d *document) checkMember(object *hujson.Value, name string, kind hujson.Kind, described string) error {
	seen := false
	for _, it := range itemsOf(object) {
		switch {
		case it.name != name:
			continue
		case seen:
			return fmt.Errorf("line %d: %q is there twice, and must be there once", lineAt(d.text, it.start), name)
		case it.value.Value.Kind() != kind:
			return fmt.Errorf("line %d: %q must be %s", lineAt(d.text, it.start), name, described)
		}
		seen = true
	}
	return nil
}

// installed returns the JSON pointer of each installed handler of an event.
func (d *document) installed(event string) (pointers []string) {
	for g, group := range itemsOf(d.root.Find("/hooks/" + event)) {
		for i, handler := range itemsOf(group.value.Find("/hooks")) {
			if strings.HasSuffix(stringOf(handler.value.Find("/command")), marker) {
				pointers = append(pointers, fmt.Sprintf("/hooks/%s/%d/hooks/%d", event, g, i))
			}
		}
	}
	return pointers
}

// ensure leaves an event with the wanted group as its only installed one.
func (d *document) ensure(event string, want group) (*document, error) {
	if installed := d.installed(event); len(installed) == 1 {
		handlers, _ := splitPointer(installed[0])
		pointer, _ := splitPointer(handlers)
		found := d.root.Find(pointer).Clone()
		found.Standardize()
		var have group
		if json.Unmarshal(found.Pack(), &have, json.RejectUnknownMembers(true)) == nil && slices.Contains(have.Hooks, want.Hooks[0]) {
			return d, nil
		}
	}
	// The new group is added first, so that the event keeps its place.
	d, err := d.appendGroup(event, want)
	if err != nil {
		return nil, err
	}
	return d.removeInstalled(event, 1)
}

func (d *document) appendGroup(event string, g group) (*document, error) {
	encoded, err := json.Marshal(g, jsontext.WithIndent("\t"))
	if err != nil {
		return nil, err
	}
	indented := func(text string) string { return strings.ReplaceAll("\n"+text, "\n", "\n\t") + "\n" }
	pointer, text := "/hooks/"+event, string(encoded)
	if d.root.Find(pointer) == nil {
		pointer, text = "/hooks", fmt.Sprintf("%q: [%s]", event, indented(text))
	}
	if d.root.Find(pointer) == nil {
		pointer, text = "", fmt.Sprintf(`"hooks": {%s}`, indented(text))
	}
	return d.appendItem(pointer, text)
}

// removeInstalled removes an event's installed handlers, but for the last few.
func (d *document) removeInstalled(event string, keep int) (_ *document, err error) {
	for err == nil && len(d.installed(event)) > keep {
		d, err = d.prune(d.installed(event)[0])
	}
	return d, err
}

// prune removes a value, and then whatever held nothing but that value.
func (d *document) prune(pointer string) (*document, error) {
	parent, _ := splitPointer(pointer)
	container, value := d.root.Find(parent), d.root.Find(pointer)
	d, err := d.removeItem(container, slices.IndexFunc(itemsOf(container), func(it item) bool { return it.value == value }))
	if err != nil || parent == "" {
		return d, err
	}
	// A group that has lost its handlers goes too, even if it was given a matcher.
	if outer, name := splitPointer(parent); name == "hooks" && outer != "" && d.isBare(d.root.Find(parent)) {
		return d.prune(outer)
	}
	if d.isBare(d.root.Find(parent)) {
		return d.prune(parent)
	}
	return d, nil
}

func splitPointer(pointer string) (parent, name string) {
	slash := strings.LastIndexByte(pointer, '/')
	return pointer[:slash], pointer[slash+1:]
}
