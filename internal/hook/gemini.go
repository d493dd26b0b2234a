package hook

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Gemini CLI rewrites a tool's input after its hook has seen it, partly by what it finds on the disk.
// This file refuses the spellings that it would rewrite, so that what is judged is what runs.

// jsSpace is what JavaScript splits and trims at. Unlike Go's, it has U+FEFF and lacks U+0085.
const jsSpace = `\t-\r\p{Z}\x{FEFF}`

var (
	jsWord       = regexp.MustCompile(`[^` + jsSpace + `]+`)
	jsOuterSpace = regexp.MustCompile(`^[` + jsSpace + `]+|[` + jsSpace + `]+$`)
	// shellWrapper finds `sh -c` and its Windows kin at the start of a command. Gemini runs `sh -c rm x` as `rm x`.
	shellWrapper = regexp.MustCompile(strings.ReplaceAll(
		`(?i)^([^_]*/)?(ba|z)?sh[_]+-c[_]|^(([^_]*|'[^']*|"[^"]*)[/\\]|['"])?(cmd|powershell|pwsh)(\.exe)?['"]?[_]`, "_", jsSpace))
	percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
)

func geminiShell(use *toolUse) error {
	folder, err := use.input.takeOr("dir_path", ".")
	if err != nil {
		return err
	}
	if err := use.moveTo(folder); err != nil {
		return fmt.Errorf("its dir_path %w", err)
	}
	command, err := use.input.text(commandField)
	if err != nil {
		return err
	}
	command = jsOuterSpace.ReplaceAllString(command, "")
	if !use.onWindows && shellWrapper.MatchString(command) {
		return errors.New("its command starts with a shell, which Gemini CLI would take off; give only the command for that shell")
	}
	if err := use.input.set(commandField, command); err != nil {
		return err
	}
	return hostsShell(use)
}

// plainPath is for a tool whose path Gemini decodes, and from which it may drop a leading @.
func plainPath(field string, translate translation) translation {
	return func(use *toolUse) error {
		switch path, _ := use.input.text(field); {
		case strings.HasPrefix(path, "@"):
			return fmt.Errorf("its %s starts with @, which Gemini CLI may drop; give the absolute path", field)
		case percentEscape.MatchString(path):
			return fmt.Errorf("its %s has a %%-escape, which Gemini CLI would decode; write the character itself", field)
		}
		return translate(use)
	}
}

// geminiReplace needs an absolute path. For a relative one that does not exist, Gemini edits a file of that name anywhere in the workspace.
func geminiReplace(use *toolUse) error {
	if path, err := use.input.text("file_path"); err == nil && !absolute.MatchString(path) {
		return errors.New("its file_path is relative, so Gemini CLI might edit a file of that name in another folder; give the absolute path")
	}
	return file(WriteTool, "file_path")(use)
}

// geminiFetch takes every word of a prompt that has :// in it, as Gemini does, and a url.
func geminiFetch(use *toolUse) error {
	urls, urlErr := use.input.texts("url")
	prompt, promptErr := use.input.texts("prompt")
	if err := errors.Join(urlErr, promptErr); err != nil {
		return err
	}
	for _, word := range jsWord.FindAllString(strings.Join(prompt, " "), -1) {
		if strings.Contains(word, "://") {
			urls = append(urls, word)
		}
	}
	if urls == nil {
		return errors.New("its prompt has no URL; write each in full, with https://")
	}
	use.name = FetchTool
	return use.input.add(urlsField, urls)
}
