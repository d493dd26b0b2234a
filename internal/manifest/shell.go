package manifest

import (
	"path"
	"strings"

	"toolgate/config"
)

// pathsAndCommands is the part of report.rule for the keys of file and shell rules.
func (r report) pathsAndCommands(was, now rule) {
	r.widened(AllowListWidened, "within", was.Within, uncovered(now.Within, was.Within, directoryCovers))
	gained(r, AllowListWidened, "allow", was.Allow, uncovered(now.Allow, was.Allow, now.commandCovers))
	gained(r, AllowListWidened, "env", was.Env, now.Env)
	gained(r, AllowListWidened, "except", was.Except, now.Except)
	lost(r, AllowListWidened, "deny", was.Deny, now.Deny)
	switch {
	case now.Kind != config.KindShell:
	case now.Preset != "" && now.Preset != was.Preset:
		r(AllowListWidened, "the preset %s is new", now.Preset)
	case was.Preset != "" && now.Preset == "" && was.Within == nil:
		r(AllowListWidened, "the preset no longer keeps paths inside the base")
	case was.Within == nil && now.Within != nil:
		r(AllowListWidened, "redirections may write inside %s", strings.Join(now.Within, ", "))
	case !was.judgesPaths() && now.judgesPaths():
		r(AllowListWidened, "commands that cannot be read for certain are held, where they were invalid")
	}
}

func (old rule) judgesPaths() bool {
	return (&config.Rule{Preset: old.Preset, Base: old.Base, Within: old.Within, Protect: old.Protect}).JudgesPaths()
}

func directoryCovers(old, entry string) bool {
	return path.IsAbs(old) && strings.HasPrefix(entry, strings.TrimSuffix(old, "/")+"/") && !strings.Contains(entry, "..")
}

// commandCovers reports whether an entry allows only part of what a shorter one did. An assignment may be followed
// by any program, and an option in an entry is permitted even if the rule does not know it.
func (old rule) commandCovers(shorter, entry string) bool {
	rest, extends := strings.CutPrefix(entry, shorter+" ")
	return extends && !strings.ContainsAny(shorter, `\=`) && (!old.judgesPaths() || !strings.Contains(rest, "-"))
}
