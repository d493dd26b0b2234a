package shellrule

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"toolgate/rules/filerule"
	"toolgate/rules/finding"
)

// maxWork bounds the paths and inner commands of one script. A path counts once for each folder that it may start from.
const maxWork = 2000

// spend reports whether one more path or command may be judged.
func (s *script) spend() bool {
	if s.work++; s.work == maxWork+1 {
		s.object(codeUnclear, "The command has too many paths and inner commands to judge.")
	}
	return s.work <= maxWork
}

var streams = []string{"/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"}

// goesBack finds a .. after a name. For a/../b, mkdir -p makes a as well.
var goesBack = regexp.MustCompile(`[^./].*/\.\.(/|$)`)

// path judges a word that names a file, and returns every path that it may stand for.
func (s *script) path(arg argument, as role, in folders) (paths folders) {
	if as == roleMention && arg.isOption() {
		_, arg.text, _ = strings.Cut(arg.text, "=")
	}
	isStream := arg.isPipe() || arg.certainty == exact && slices.Contains(streams, arg.text)
	switch {
	case isStream && as != roleReplace && as != roleFolder, as == roleMention && (arg.certainty > inHome || arg.text == ""):
		return nil
	case arg.found != nil:
		s.foundPaths(arg.found, as)
		return unknownFolder
	case as == roleWrite && goesBack.MatchString(arg.text):
		s.object(codeUnclear, "The path "+s.name(arg)+" leaves a folder that it has entered, and which may be made on the way.")
	}
	for _, folder := range in {
		if !s.spend() {
			return unknownFolder
		}
		resolved, err := s.resolve(arg, folder)
		if err == nil {
			s.resolvedPath(resolved, s.name(arg), as)
		} else if as != roleMention {
			s.object(codeUnclear, "The path "+s.name(arg)+" "+err.Error()+".")
		}
		paths = append(paths, resolved)
	}
	return paths
}

// resolve's errors complete "The path …".
func (s *script) resolve(arg argument, folder filerule.Path) (filerule.Path, error) {
	text := arg.text
	if arg.home {
		if text != "~" && !strings.HasPrefix(text, "~/") {
			return filerule.Path{}, errors.New("starts in a folder that is not known")
		}
		folder, text = s.bounds.Home, "."+text[1:]
	}
	switch {
	case arg.certainty == computed:
		return filerule.Path{}, errors.New("is computed at run time")
	case arg.isGlob():
		return folder.JoinGlob(text)
	}
	return folder.Join(text)
}

// resolvedPath takes the name that the command has for the path, quoted.
func (s *script) resolvedPath(p filerule.Path, name string, as role) {
	object := func(code, problem string) {
		s.objectToPath(code, "The path "+name+" "+problem+".", string(as)+" "+p.String())
	}
	outside := as != roleMention && s.bounds.Outside(p)
	if outside {
		object(codeOutside, "is outside the allowed directories")
	}
	switch {
	case s.bounds.Protects(p):
		object(codeProtected, "is protected")
	case outside:
	case as == roleReplace && s.bounds.HoldsRoot(p):
		object(codeProtected, "stands for a whole root folder; name what is to change below it")
	case (as == roleReplace || as == roleOverwrite) && s.bounds.ProtectsBelow(p):
		object(codeProtected, "contains a protected one")
	case as == roleWrite && len(p.Name()) > 1 && p.Name()[0] == '-':
		object(codeUnclear, "has a name that a later glob would turn into an option")
	}
}

// foundPaths judges whatever find finds by the folders that it searches, which have been judged as reads.
func (s *script) foundPaths(found *searchResults, as role) {
	switch {
	case as == roleRead || as == roleMention:
	case as == roleFolder:
		s.object(codeUnclear, "The command goes to a folder that find chooses.")
	case found.cut:
		s.object(codeUnclear, "xargs may be given parts of names, and change other files; use find with -exec.")
	default:
		for _, p := range found.below {
			if p.Known() && s.spend() {
				s.resolvedPath(p, finding.Quote(p.String()), roleReplace)
			}
		}
	}
}

// enter judges a folder that a command goes to, and returns where it may then be.
func (s *script) enter(arg argument, in folders) folders {
	entered := s.path(arg, roleFolder, in)
	if arg.isGlob() || arg.text == "-" || strings.HasPrefix(arg.text, "+") {
		s.object(codeUnclear, "The folder that "+s.name(arg)+" stands for is not known.")
		return unknownFolder
	}
	return folders{}.or(entered)
}

// changeFolder is cd.
func (s *script) changeFolder(u *usage) folders {
	if len(u.operands) == 0 {
		return s.enter(argument{text: "~", certainty: inHome, home: true}, u.in)
	}
	return s.enter(u.operands[0], u.in)
}

// inside is the word for the file in a folder that has the same name as another.
func inside(folder, file argument) argument {
	folder.text += "/" + path.Base(file.text)
	folder.certainty = max(folder.certainty, min(file.certainty, unanchored))
	return folder
}

// target judges where cp or mv puts its operands. That may be a file, or a folder.
func (s *script) target(target argument, u *usage) {
	if s.path(target, roleWrite, u.in); target.certainty == computed {
		return
	}
	for _, source := range u.operands {
		if !s.spend() {
			return
		}
		if name := path.Base(source.text); source.certainty == computed || name == "." || name == ".." || name == "~" {
			s.path(target, roleReplace, u.in)
		} else {
			s.path(inside(target, source), roleOverwrite, u.in)
		}
	}
}

// compare judges an operand of diff, which looks in a folder for the name of the file that it is compared with.
func (s *script) compare(arg argument, u *usage) {
	s.path(arg, roleRead, u.in)
	for _, other := range u.operands[:min(len(u.operands), 2)] { // diff refuses a third
		if arg.certainty == exact && other.certainty != computed && other.text != arg.text {
			s.path(inside(arg, other), roleMention, u.in)
		}
	}
}

// backups judges the copies that sed -i keeps.
func (s *script) backups(suffix argument, u *usage) {
	if suffix.certainty != exact || strings.ContainsAny(suffix.text, "/*") {
		s.object(codeUnclear, "The suffix "+s.name(suffix)+" can put a backup in another folder.")
		return
	}
	for _, file := range u.operands {
		if !s.spend() {
			return
		}
		file.text += suffix.text
		s.path(file, roleWrite, u.in)
	}
}

// pathspec judges a word that git may take for a path, for a glob of its own, or for REVISION:PATH.
func (s *script) pathspec(arg argument, in folders) {
	if arg.certainty == exact && strings.ContainsAny(arg.text, "*?[") {
		arg.certainty = unanchored
	}
	switch text := arg.text; {
	case strings.HasPrefix(text, ":!") || strings.HasPrefix(text, ":^") || strings.HasPrefix(text, ":(exclude)"):
	case strings.HasPrefix(text, ":(") || strings.HasPrefix(text, ":/"):
		s.object(codeUnclear, "The path "+s.name(arg)+" is in a notation of git's that the rule does not follow.")
	default:
		if s.path(arg, roleRead, in); strings.Contains(text, ":") {
			s.afterColon(arg, in)
		}
	}
}

// afterColon judges the path in git's REVISION:PATH or RANGE:PATH.
func (s *script) afterColon(arg argument, in folders) {
	arg.text = arg.text[strings.LastIndex(arg.text, ":")+1:]
	s.path(arg, roleRead, in)
	if !strings.HasPrefix(arg.text, "./") && !strings.HasPrefix(arg.text, "../") { // git may start from the top
		s.path(arg, roleMention, folders{s.bounds.Base})
	}
}

// listings judges words that are not opened. The shell still lists a folder for each glob among them.
func (s *script) listings(args []argument, in folders) {
	for _, arg := range args {
		if arg.text, _ = path.Split(arg.text); arg.isGlob() && arg.text != "" {
			s.path(arg, roleRead, in)
		}
	}
}
