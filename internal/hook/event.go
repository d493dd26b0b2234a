// Package hook reads the events that Claude Code, Codex and Gemini CLI give their hooks. It does no I/O.
//
// event.go reads what all events have, tools.go gives the hosts' tools their common names and
// fields, gemini.go refuses input that Gemini CLI would rewrite, patch.go finds the files of a
// patch, and outcome.go reads how a tool ended.
package hook

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// Host is a coding agent that runs its own tools.
type Host string

// The hosts.
const (
	Claude Host = "claude"
	Codex  Host = "codex"
	Gemini Host = "gemini"
)

// Hosts lists them all.
var Hosts = []Host{Claude, Codex, Gemini}

// Moment is when a host sends an event.
type Moment uint8

// The moments.
const (
	SessionStart Moment = iota + 1
	BeforeTool
	AfterTool
)

const claudeFailure = "PostToolUseFailure"

var moments = map[Host]map[string]Moment{
	Claude: {"SessionStart": SessionStart, "PreToolUse": BeforeTool, "PostToolUse": AfterTool, claudeFailure: AfterTool},
	Codex:  {"SessionStart": SessionStart, "PreToolUse": BeforeTool, "PostToolUse": AfterTool},
	Gemini: {"SessionStart": SessionStart, "BeforeTool": BeforeTool, "AfterTool": AfterTool},
}

// Moments gives the moment of each event of the host that the gateway reads.
func (h Host) Moments() map[string]Moment { return moments[h] }

// These bound what is stored of an event besides its tool's input.
const maxName, maxFolder = 256, 4096

// Event is one event, in the same terms for every host.
type Event struct {
	Moment  Moment
	Session string
	// Workspace is the folder in which the session began, if this is its first event. It is empty where the model may have chosen the event's folder.
	Workspace string

	// Ref is the same in the events before and after one run of a tool. For Gemini, identical runs share one.
	Ref string
	// ParentRef is the Ref of the shell command out of which Codex has taken this patch.
	ParentRef string

	// Tool, Arguments and Intent are for BeforeTool. Tool lacks its Workspace and Home.
	Tool      request.Hook
	Arguments []byte
	// Intent is the prose that was left out of Arguments.
	Intent string

	// Outcome is for AfterTool.
	Outcome Outcome
}

// hostEvent has the members that the gateway reads of any host's event.
type hostEvent struct {
	host Host

	Name    string `json:"hook_event_name"`
	Session string `json:"session_id"`
	Folder  string `json:"cwd"`

	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	Response jsontext.Value `json:"tool_response"`
	// ID is absent for Gemini.
	ID string `json:"tool_use_id"`

	// Only Claude Code sends this.
	Interrupted bool `json:"is_interrupt"`
	// Only Codex sends these.
	ParentID string `json:"parent_tool_use_id"`
	Remote   bool   `json:"tool_target_is_remote"`
	// Only Gemini sends this.
	MCP *struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`
}

// Read reads one event of a host. Its error is a *refusal.Error.
func Read(host Host, body []byte) (*Event, error) {
	if !slices.Contains(Hosts, host) {
		return nil, refusal.New(refusal.NotFound, "The gateway has hooks for claude, codex and gemini, and for no other host.")
	}
	event, err := read(host, body)
	if err != nil {
		return nil, refusal.New(refusal.InvalidRequest, "The gateway cannot judge this %s event: %v.", host, err)
	}
	return event, nil
}

func read(host Host, body []byte) (*Event, error) {
	e := &hostEvent{host: host}
	// A host may cut a tool's output in the middle of a character. The input is checked when it is written out again.
	if err := json.Unmarshal(body, e, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, errors.New("it is not a JSON object in the shape that this host sends") // the parser's words could quote a tool's output
	}
	event := &Event{Moment: moments[host][e.Name], Session: e.Session}
	switch {
	case event.Moment == 0:
		return nil, fmt.Errorf("its hook_event_name is %.40q, which is not this host's name for the start of a session, or for the moment before or after a tool", e.Name)
	case e.Session == "" || len(e.Session) > maxName:
		return nil, fmt.Errorf("it needs a session_id of at most %d bytes", maxName)
	}
	var err error
	if e.Folder, err = Folder("", e.Folder); err != nil {
		return nil, fmt.Errorf("its cwd %w", err)
	}
	if event.Moment == SessionStart || host != Codex { // Codex's cwd is the workdir that the model gave its command
		event.Workspace = e.Folder
	}
	if event.Moment == SessionStart {
		return event, nil
	}
	if host != Gemini && e.ID == "" {
		return nil, errors.New("it has no tool_use_id")
	}
	if event.Ref = e.ID; event.Moment == AfterTool {
		if event.Outcome = e.outcome(); event.Ref != "" {
			return event, nil
		}
	}
	return event, e.readTool(event)
}

// readTool fills in what the event says of its tool.
func (e *hostEvent) readTool(event *Event) error {
	use, err := e.toolUse()
	if err != nil {
		return err
	}
	if event.Arguments, err = use.input.canonical(); err != nil {
		return err
	}
	event.Tool = request.Hook{Name: use.name, Host: string(e.host), HostsName: use.hostsName, Folder: use.folder}
	event.Intent = use.intent
	if e.Tool == patchTool {
		event.ParentRef = e.ParentID
	}
	if event.Ref != "" {
		return nil
	}
	// With no id, the call itself must stand for one.
	delete(use.input, "context") // Gemini adds this to a search as it runs
	told, err := use.input.canonical()
	event.Ref = strings.Join([]string{use.hostsName, use.folder, string(told)}, "\x00")
	return err
}

var absolute = regexp.MustCompile(`^([/\\]|[a-zA-Z]:[/\\])`)

func onDrive(name string) bool { return len(absolute.FindString(name)) > 1 }

// resolve puts a relative path after its folder. It leaves any .. for the rules to judge.
func resolve(folder, name string) string {
	if folder == "" || absolute.MatchString(name) {
		return name
	}
	return strings.TrimRight(folder, `/\`) + "/" + name
}

// Folder gives one spelling to a folder on the host's machine, which may be relative if from is not empty. Its errors complete "The folder …".
func Folder(from, name string) (string, error) {
	typed := resolve(from, name)
	switch folder := strings.ReplaceAll(typed, `\`, "/"); {
	case !absolute.MatchString(folder):
		return "", errors.New("is not an absolute path")
	case strings.HasPrefix(folder, "//"):
		return "", errors.New("is on a network share")
	case folder != typed && !onDrive(typed):
		return "", errors.New("has a backslash, and is not on a Windows drive")
	case len(folder) > maxFolder:
		return "", fmt.Errorf("is longer than %d bytes", maxFolder)
	default:
		root := absolute.FindString(folder)
		return root + path.Clean("/" + folder[len(root):])[1:], nil
	}
}
