package hostsettings

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// offSwitch looks in a file for one setting that keeps the hook from running, and
// returns where it is.
type offSwitch func(text []byte) (offset int, found bool)

func jsonSwitch(pointer, value string) offSwitch {
	return func(text []byte) (int, bool) {
		if v := find(text, pointer); stringOf(v) == value {
			return v.StartOffset, true
		}
		return 0, false
	}
}

// disabledByName finds the hook in a list of disabled ones, where it goes by its command.
func disabledByName(pointer string) offSwitch {
	return func(text []byte) (int, bool) {
		for _, it := range itemsOf(find(text, pointer)) {
			if strings.HasSuffix(stringOf(it.value), marker) {
				return it.start, true
			}
		}
		return 0, false
	}
}

func tomlSwitch(key, value string) offSwitch {
	return func(text []byte) (int, bool) {
		if at := regexp.MustCompile(`(?m)^([^#\n]*[ \t.{,])?` + key + `[ \t]*=[ \t]*` + value).FindIndex(text); at != nil {
			return at[0], true
		}
		return 0, false
	}
}

func find(text []byte, pointer string) *hujson.Value {
	d, err := parse(text)
	if err != nil {
		return nil
	}
	return d.root.Find(pointer)
}

func managedFile(linuxFolder, macFolder, name string) string {
	if runtime.GOOS == "darwin" {
		return filepath.Join("/Library/Application Support", macFolder, name)
	}
	return filepath.Join(linuxFolder, name)
}

// Obstacles says what would keep the host from running the hook in a settings file,
// each with its remedy. It also reads the user's, the project's and the managed settings.
func (h Host) Obstacles(settings, home, project string) (obstacles []string) {
	paths := slices.Concat([]string{settings, h.managed}, h.UserFiles(home), h.filesIn(filepath.Join(project, h.folder)))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		text, _ := os.ReadFile(path) // a file that cannot be read switches nothing off
		note := func(offset int, what string) {
			obstacles = append(obstacles, fmt.Sprintf("%s:%d: %s", path, lineAt(text, offset), what))
		}
		for _, off := range h.switches {
			if offset, found := off(text); found {
				note(offset, "this setting switches the hook off; remove it")
			}
		}
		if path != settings {
			continue
		}
		if offset, what := h.unreadable(text); what != "" {
			note(offset, fmt.Sprintf("%s cannot read a file with %s, and so will not run the hook; remove that", h.Title, what))
		}
	}
	return obstacles
}

// unreadable finds the first thing that this package reads and the host does not.
func (h Host) unreadable(text []byte) (offset int, what string) {
	if bytes.HasPrefix(text, []byte(byteOrderMark)) && !h.readsByteOrderMark {
		return 0, "a byte order mark"
	}
	d, err := parse(text)
	if err != nil {
		return 0, ""
	}
	for v := range d.root.All() {
		if items := itemsOf(v); len(items) > 0 {
			if comma, found := d.commaAfter(items[len(items)-1]); found {
				return comma, "a comma before a closing bracket"
			}
		}
	}
	if h.readsComments {
		return 0, ""
	}
	d.root.Standardize() // which turns comments into spaces
	for i, b := range d.root.Pack()[:len(text)] {
		if text[i] == '/' && b == ' ' {
			return i, "a comment"
		}
	}
	return 0, ""
}
