// Package hostsettings puts the gateway's hook into the settings files of coding
// agents' hosts, and takes it out again, without changing anything else in them.
package hostsettings

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"toolgate/internal/hook"
)

// Host is what differs between the hosts' settings.
type Host struct {
	Name  hook.Host
	Title string
	// NextStep is what the user must do before the host runs a new hook.
	NextStep string

	// folder is in the home folder, and in each project.
	folder string
	// folderVar names a variable whose value, with belowVar added, replaces the user's folder.
	folderVar, belowVar string
	// files are the files in the folder that can switch a hook off. The first has the hooks.
	files []string
	// timeoutUnit is what a hook's timeout counts.
	timeoutUnit time.Duration
	// readsComments and readsByteOrderMark say what the host accepts beyond JSON.
	readsComments, readsByteOrderMark bool
	// managed is the file with which an administrator overrides users' settings.
	managed  string
	switches []offSwitch
}

var hosts = map[hook.Host]Host{
	hook.Claude: {
		Name: hook.Claude, Title: "Claude Code", NextStep: "Restart Claude Code.",
		folder: ".claude", folderVar: "CLAUDE_CONFIG_DIR", files: []string{"settings.json", "settings.local.json"},
		timeoutUnit: time.Second, readsByteOrderMark: true,
		managed:  managedFile("/etc/claude-code", "ClaudeCode", "managed-settings.json"),
		switches: []offSwitch{jsonSwitch("/disableAllHooks", "true"), jsonSwitch("/allowManagedHooksOnly", "true")},
	},
	hook.Codex: {
		Name: hook.Codex, Title: "Codex",
		NextStep: "Start Codex, and trust the new hooks when it asks, or under /hooks. Until you do, it runs every tool unguarded.",
		folder:   ".codex", folderVar: "CODEX_HOME", files: []string{"hooks.json", "config.toml"},
		timeoutUnit: time.Second,
		managed:     "/etc/codex/requirements.toml",
		switches:    []offSwitch{tomlSwitch(`(codex_)?hooks`, "false"), tomlSwitch("allow_managed_hooks_only", "true")},
	},
	hook.Gemini: {
		Name: hook.Gemini, Title: "Gemini CLI", NextStep: "Restart Gemini CLI. It runs hooks only in folders that you have told it to trust.",
		folder: ".gemini", folderVar: "GEMINI_CLI_HOME", belowVar: ".gemini", files: []string{"settings.json", "trustedFolders.json", ".env"},
		timeoutUnit: time.Millisecond, readsComments: true,
		managed:  managedFile("/etc/gemini-cli", "GeminiCli", "settings.json"),
		switches: []offSwitch{jsonSwitch("/hooksConfig/enabled", "false"), disabledByName("/hooksConfig/disabled")},
	},
}

// For returns the description of a host.
func For(name hook.Host) Host { return hosts[name] }

func (h Host) events() []string { return slices.Sorted(maps.Keys(h.Name.Moments())) }

func (h Host) userFolder(home string) string {
	moved := os.Getenv(h.folderVar)
	if moved != "" {
		moved = filepath.Join(moved, h.belowVar)
	}
	return cmp.Or(moved, filepath.Join(home, h.folder))
}

func (h Host) filesIn(folder string) (paths []string) {
	for _, name := range h.files {
		paths = append(paths, filepath.Join(folder, name))
	}
	return paths
}

// UserFiles lists the user's own files that can switch a hook off. The first has the hooks.
func (h Host) UserFiles(home string) []string { return h.filesIn(h.userFolder(home)) }

// UnusualFiles lists those of UserFiles that are not in the host's usual folder,
// because a variable or a link leads elsewhere.
func (h Host) UnusualFiles(home string) (paths []string) {
	usual := h.filesIn(filepath.Join(home, h.folder))
	folder, _ := filepath.Abs(h.userFolder(home))
	realFolder, _ := filepath.EvalSymlinks(folder) // empty if it does not exist yet
	for i, path := range h.filesIn(folder) {
		target, _ := filepath.EvalSymlinks(path)
		target = cmp.Or(target, filepath.Join(cmp.Or(realFolder, folder), h.files[i]))
		paths = append(paths, path, target)
	}
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return slices.Contains(usual, path) })
}
