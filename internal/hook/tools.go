package hook

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The common names.
const (
	ShellTool = "shell"
	ReadTool  = "read"
	WriteTool = "write"
	FetchTool = "fetch"
)

// PowerShellTool is Claude Code's name for its tool for that shell, which the other hosts' commands take on Windows.
const PowerShellTool = "PowerShell"

// The common fields.
const (
	commandField = "command"
	pathsField   = "paths"
	patchField   = "patch"
	urlsField    = "urls"
)

// toolUse is one use of a tool, on its way from the host's terms to the common ones.
type toolUse struct {
	name, hostsName string
	folder          string
	onWindows       bool
	input           input
	intent          string
}

// translation gives a use its common name and fields, if it has any.
type translation func(*toolUse) error

var translations = map[Host]map[string]translation{
	Claude: {
		"Bash":         shell,
		"Monitor":      monitor,
		"Read":         file(ReadTool, "file_path"),
		"NotebookRead": file(ReadTool, "notebook_path"),
		"LS":           search("path", "", nil),
		"Glob":         search("path", "pattern", nil),
		"Grep":         search("path", "glob", globInList),
		"Write":        file(WriteTool, "file_path"),
		"Edit":         file(WriteTool, "file_path"),
		"MultiEdit":    file(WriteTool, "file_path"),
		"NotebookEdit": file(WriteTool, "notebook_path"),
		"WebFetch":     fetchURL,
		"Agent":        subagent,
		"Task":         subagent,
	},
	Codex: {
		"Bash":       shellOrPatch,
		patchTool:    patch,
		"view_image": file(ReadTool, "path"),
	},
	Gemini: {
		"run_shell_command":   geminiShell,
		"read_file":           plainPath("file_path", file(ReadTool, "file_path")),
		"read_many_files":     search("", "include", nil),
		"list_directory":      search("dir_path", "", nil),
		"glob":                plainPath("dir_path", search("dir_path", "pattern", nil)),
		"grep_search":         plainPath("dir_path", search("dir_path", "include_pattern", nil)),
		"search_file_content": plainPath("dir_path", search("dir_path", "include_pattern", nil)),
		"write_file":          plainPath("file_path", file(WriteTool, "file_path")),
		"replace":             plainPath("file_path", geminiReplace),
		"web_fetch":           geminiFetch,
	},
}

// bookkeeping lists the tools that change nothing outside the session. A sub-agent's own tools pass through the hook like any other.
// Claude Code's Skill is not among them: a skill can run commands, with the model's arguments, that meet no hook.
var bookkeeping = strings.Fields(`
	Agent AskUserQuestion BashOutput EnterPlanMode ExitPlanMode KillShell ListAgents ListMcpResourcesTool ReportFindings ScheduleWakeup
	StructuredOutput Task TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate TodoWrite ToolSearch WebSearch

	close_agent list_agent_models list_agents list_mcp_resource_templates list_mcp_resources request_user_input resume_agent send_input
	spawn_agent tool_search update_plan wait_agent

	activate_skill ask_user complete_task enter_plan_mode exit_plan_mode get_internal_docs google_web_search invoke_agent list_background_processes
	read_background_output tracker_add_dependency tracker_create_task tracker_get_task tracker_list_tasks tracker_update_task tracker_visualize
	update_topic write_todos`)

// OnlyReads reports whether the tool with this name is a read, where the config does not say.
func OnlyReads(name string) bool {
	return among(name, ReadTool, FetchTool) || among(name, bookkeeping...)
}

// AlwaysRenamed reports whether this is a host's name for a tool that rules know only by its common name.
func AlwaysRenamed(name string) bool {
	for _, tools := range translations {
		if among(name, slices.Collect(maps.Keys(tools))...) {
			return !isCommon(name) && !among(name, "Monitor", "Agent", "Task")
		}
	}
	return false
}

func isCommon(name string) bool { return among(name, ShellTool, ReadTool, WriteTool, FetchTool) }

// among ignores letter case, as the config's patterns do.
func among(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func (e *hostEvent) toolUse() (*toolUse, error) {
	use := &toolUse{name: e.Tool, hostsName: e.Tool, folder: e.Folder, onWindows: onDrive(e.Folder)}
	if e.MCP != nil { // spelt as the other hosts spell it
		use.name = "mcp__" + e.MCP.Server + "__" + e.MCP.Tool
	}
	switch {
	case e.Tool == "" || max(len(e.Tool), len(use.name)) > maxName:
		return nil, fmt.Errorf("it needs a tool_name of at most %d bytes", maxName)
	case e.Remote:
		return nil, errors.New("its tool acts on another machine than the session's")
	}
	var err error
	if use.input, err = readInput(e.Input); err != nil {
		return nil, err
	}
	if e.host == Gemini {
		delete(use.input, "wait_for_previous") // it says when the tool runs, and is not given to it
	}
	if translate := translations[e.host][use.name]; translate != nil {
		return use, translate(use)
	}
	if isCommon(use.name) { // the config's tool of that name would match it
		return nil, fmt.Errorf("the tool %q has a common name, and input that the gateway does not know", use.name)
	}
	return use, nil
}

func shell(use *toolUse) error {
	use.name, use.intent = ShellTool, use.input.takeProse("description")
	_, err := use.input.text(commandField)
	return err
}

// hostsShell is for Codex and Gemini, whose shell on Windows is PowerShell. The shell rule would
// misread that, so it takes the name of Claude Code's tool for it.
func hostsShell(use *toolUse) error {
	err := shell(use)
	if use.onWindows {
		use.name = PowerShellTool
	}
	return err
}

// moveTo has the tool run in another folder. Its errors complete "The folder …".
func (use *toolUse) moveTo(name string) (err error) {
	if !use.onWindows && onDrive(name) {
		return errors.New("names a drive, and the host is not on Windows")
	}
	use.folder, err = Folder(use.folder, name)
	return err
}

// addPaths gives a use its common name and its paths.
func (use *toolUse) addPaths(name string, paths ...string) error {
	for _, path := range paths {
		// The file rule takes a backslash for a slash, so it would think that `a\b/..` is `a`.
		if !use.onWindows && strings.Contains(path, `\`) && strings.Contains(path, "..") {
			return errors.New("it has a path with both a backslash and two dots; write it with slashes")
		}
	}
	use.name = name
	return use.input.add(pathsField, paths)
}

// monitor watches either a command or a WebSocket. For the latter it keeps its own name.
func monitor(use *toolUse) error {
	if use.input["ws"] != nil {
		return nil
	}
	return shell(use)
}

// subagent gives another name to one that runs in the cloud, where its tools meet no hook.
func subagent(use *toolUse) error {
	if isolation, _ := use.input.text("isolation"); isolation == "remote" {
		use.name = "RemoteAgent"
	}
	return nil
}

// file is for a tool that reads or writes the one file in a field.
func file(name, field string) translation {
	return func(use *toolUse) error {
		path, err := use.input.text(field)
		if err != nil {
			return err
		}
		delete(use.input, field)
		return use.addPaths(name, path)
	}
}

// escapingChoice finds braces with a choice that may lead out of the folder in which the glob starts.
var escapingChoice = regexp.MustCompile(`\{(.*,)?([/\\~]|[a-zA-Z]:)|\{.*\.\.|\.[{}]+\.`)

// globInList finds each glob in a text where spaces, and commas outside braces, separate them.
var globInList = regexp.MustCompile(`(\{[^\s}]*\}|[^\s,])+`)

// search is for a tool that reads a folder. Its globs count as paths too, since one can start elsewhere or name a protected file.
// If one text may have several globs, oneGlob finds each.
func search(folderField, globsField string, oneGlob *regexp.Regexp) translation {
	return func(use *toolUse) error {
		folder, err := use.input.takeOr(folderField, ".")
		if err != nil {
			return err
		}
		globs, err := use.input.texts(globsField)
		if err != nil {
			return err
		}
		if oneGlob != nil {
			globs = oneGlob.FindAllString(strings.Join(globs, " "), -1)
		}
		paths := []string{folder}
		for _, glob := range globs {
			switch {
			case escapingChoice.MatchString(glob):
				return fmt.Errorf("its %s has a choice in braces that may lead to another folder; search each folder by itself", globsField)
			case glob == "" || glob[0] == '!': // it only leaves files out
			case folder == ".":
				paths = append(paths, glob)
			default:
				paths = append(paths, resolve(folder, glob))
			}
		}
		return use.addPaths(ReadTool, paths...)
	}
}

func fetchURL(use *toolUse) error {
	url, err := use.input.text("url")
	if err != nil {
		return err
	}
	delete(use.input, "url")
	use.name, use.intent = FetchTool, use.input.takeProse("prompt")
	return use.input.add(urlsField, []string{url})
}
