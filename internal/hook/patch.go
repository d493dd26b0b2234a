package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const patchTool = "apply_patch"

var (
	// fileMarkers start the lines of a patch that name a file, and otherMarkers are its other instructions.
	fileMarkers  = []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"}
	otherMarkers = []string{"*** Begin Patch", "*** End Patch", "*** End of File"}
)

// patch is for Codex's apply_patch, which has its text in the field "command".
func patch(use *toolUse) error {
	text, err := use.input.text(commandField)
	if err != nil {
		return err
	}
	return use.becomePatch(text)
}

func (use *toolUse) becomePatch(text string) error {
	text = strings.TrimSpace(text)
	paths, err := patchedFiles(text)
	if err != nil {
		return err
	}
	delete(use.input, commandField)
	use.hostsName = patchTool
	if err := use.input.set(patchField, text); err != nil {
		return err
	}
	return use.addPaths(WriteTool, paths...)
}

// patchedFiles lists every file that a patch adds, changes, deletes or moves, and where it moves them.
// Codex ignores the spaces around a marker, so a line of context that looks like one counts too.
func patchedFiles(text string) (paths []string, _ error) {
	for line := range strings.Lines(text) {
		trimmed := strings.TrimSpace(line)
		if slices.ContainsFunc(fileMarkers, func(marker string) bool { return strings.HasPrefix(trimmed, marker) }) {
			_, path, _ := strings.Cut(trimmed, ":")
			paths = append(paths, strings.TrimPrefix(path, " "))
		} else if strings.HasPrefix(line, "***") && !slices.Contains(otherMarkers, trimmed) {
			return nil, fmt.Errorf("its patch has an instruction other than %s", strings.Join(slices.Concat(fileMarkers, otherMarkers), ", "))
		}
	}
	if paths == nil {
		return nil, errors.New("its patch names no file")
	}
	return paths, nil
}

// shellOrPatch is for Codex's shell, which applies a command that is only a patch as it does that tool's.
// Among other commands, apply_patch is one more program for the shell rule to judge.
func shellOrPatch(use *toolUse) error {
	if err := hostsShell(use); err != nil {
		return err
	}
	command, _ := use.input.text(commandField)
	folder, text, isPatch := patchIn(command)
	if !isPatch {
		return nil
	}
	if err := use.moveTo(folder); err != nil {
		return fmt.Errorf("the folder of its patch %w", err)
	}
	return use.becomePatch(text)
}

// maxAround bounds the text before a patch in a command. With the check of that text, it keeps deeply nested scripts from the parser.
const maxAround = maxFolder + 64

// patchIn reads `apply_patch <<'EOF'`, with or without `cd FOLDER &&` in front, where nothing else runs and nothing is expanded.
func patchIn(command string) (folder, text string, ok bool) {
	head, rest, _ := strings.Cut(strings.TrimSpace(command), "\n")
	// The parser drops a carriage return, which Bash would take as part of the delimiter.
	if len(head) > maxAround || !strings.Contains(head, patchTool) || strings.Contains(head, "\r") {
		return "", "", false
	}
	last := strings.LastIndexByte(rest, '\n') + 1
	text, delimiter := rest[:last], rest[last:]
	// The parser sees the command with an empty here-document, which it ends only if the last line is its delimiter.
	if len(delimiter) > maxName || slices.Contains(strings.Split(text, "\n"), delimiter) {
		return "", "", false
	}
	script, err := syntax.NewParser().Parse(strings.NewReader(head+"\n"+delimiter+"\n"), "")
	if err != nil || len(script.Stmts) != 1 {
		return "", "", false
	}
	stmt, folder := script.Stmts[0], "."
	if both, isList := stmt.Cmd.(*syntax.BinaryCmd); isList && both.Op == syntax.AndStmt && isForeground(stmt) {
		cd := plainWords(both.X)
		if len(cd) != 2 || cd[0] != "cd" || len(both.X.Redirs) > 0 || strings.HasPrefix(cd[1], "-") {
			return "", "", false
		}
		stmt, folder = both.Y, cd[1]
	}
	if !slices.Equal(plainWords(stmt), []string{patchTool}) || len(stmt.Redirs) != 1 {
		return "", "", false
	}
	here := stmt.Redirs[0]
	name, plain := plainWord(here.Word)
	expands := here.Word.Lit() != "" && strings.ContainsAny(text, "$`\\")
	return folder, text, here.Op == syntax.Hdoc && here.N == nil && plain && name == delimiter && !expands
}

func isForeground(stmt *syntax.Stmt) bool {
	return !stmt.Negated && !stmt.Background && !stmt.Coprocess
}

// plainWords returns the words of a simple command, or nil if a shell would change any.
func plainWords(stmt *syntax.Stmt) (words []string) {
	call, simple := stmt.Cmd.(*syntax.CallExpr)
	if !simple || len(call.Assigns) > 0 || !isForeground(stmt) {
		return nil
	}
	for _, arg := range call.Args {
		word, plain := plainWord(arg)
		if !plain {
			return nil
		}
		words = append(words, word)
	}
	return words
}

func plainWord(word *syntax.Word) (text string, plain bool) {
	if len(word.Parts) != 1 {
		return "", false
	}
	switch part := word.Parts[0].(type) {
	case *syntax.Lit:
		return part.Value, !strings.ContainsAny(part.Value, `\~*?[{`)
	case *syntax.SglQuoted:
		return part.Value, !part.Dollar
	case *syntax.DblQuoted:
		text = (&syntax.Word{Parts: part.Parts}).Lit()
		return text, text != "" && !part.Dollar && !strings.Contains(text, `\`)
	}
	return "", false
}
