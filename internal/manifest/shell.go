package manifest

import (
	"path"
	"strings"
)

// pathsAndCommands is the part of report.rule for the keys of file and shell rules.
func (r report) pathsAndCommands(was, now rule) {
	r.widened(AllowListWidened, "within", was.Within, uncovered(now.Within, was.Within, directoryCovers))
	gained(r, AllowListWidened, "allow", was.Allow, uncovered(now.Allow, was.Allow, commandCovers))
	gained(r, AllowListWidened, "env", was.Env, now.Env)
	gained(r, AllowListWidened, "except", was.Except, now.Except)
	lost(r, AllowListWidened, "deny", was.Deny, now.Deny)
	if now.Preset != "" && now.Preset != was.Preset {
		r(AllowListWidened, "the preset %s is new", now.Preset)
	}
}

func directoryCovers(old, entry string) bool {
	return path.IsAbs(old) && strings.HasPrefix(entry, strings.TrimSuffix(old, "/")+"/")
}

func commandCovers(old, entry string) bool {
	return !strings.Contains(old, `\`) && strings.HasPrefix(entry, old+" ")
}
