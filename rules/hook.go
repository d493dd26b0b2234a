package rules

import (
	"errors"
	"slices"

	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/hook"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
	"toolgate/rules/filerule"
	"toolgate/rules/finding"
	"toolgate/rules/shellrule"
)

// This file is what differs for the tools of a hook upstream. Their file and shell rules speak
// of a workspace and a home that only each call can name, so those rules are compiled for each call.

var siteCheckers = map[config.Kind]func(config.Rule, filerule.Site) (finding.Checker, error){
	config.KindFile:  filerule.NewAt,
	config.KindShell: shellrule.NewAt,
}

func parseHookPattern(text string) (Pattern, error) {
	if hook.AlwaysRenamed(text) {
		return Pattern{}, errors.New("it would never match, as that tool takes a common name; write shell, read, write or fetch, and test hook.tool in a rule")
	}
	return ParseMCPPattern(text)
}

// ExampleHook is a call of a host's tool in made-up folders. Rules are checked there when they are compiled, and dry runs take place there.
func ExampleHook(name string) *request.Hook {
	return &request.Hook{Name: name, HostsName: name, Host: string(hook.Claude), Workspace: "/workspace", Folder: "/workspace", Home: "/home/user"}
}

func siteOf(h *request.Hook) (site filerule.Site, _ error) {
	for text, folder := range map[*string]*filerule.Path{&h.Workspace: &site.Workspace, &h.Folder: &site.Folder, &h.Home: &site.Home} {
		if *text == "" {
			continue
		}
		var err error
		if *folder, err = (filerule.Path{}).Join(*text); err != nil {
			return site, refusal.New(refusal.InvalidRequest, "The rules cannot judge this call, as the folder %s %v.", finding.Quote(*text), err)
		}
	}
	return site, nil
}

// newChecker compiles a rule of a kind that there is.
func (p place) newChecker(spec config.Rule) (finding.Checker, error) {
	if newAt := siteCheckers[spec.Kind]; newAt != nil && p.forHooks {
		site, _ := siteOf(ExampleHook(""))
		return newAt(spec, site)
	}
	return checkers[spec.Kind](spec)
}

// at returns the tool with its rules compiled for the folders of one call. For a call that is no hook's, that is the tool itself.
func (t *Tool) at(h *request.Hook) (*Tool, error) {
	if h == nil {
		return t, nil
	}
	site, err := siteOf(h)
	if err != nil {
		return nil, err
	}
	placed := *t
	placed.rules = slices.Clone(t.rules)
	for i, r := range t.rules {
		if newAt := siteCheckers[r.spec.Kind]; newAt != nil {
			own := *r
			if own.checker, err = newAt(withStandIns(t.cfg, *r.spec), site); err != nil {
				return nil, refusal.New(refusal.InvalidRequest, "The %s rule on line %d of the gateway's config cannot be applied in this workspace: %v.", r.spec.Kind, r.spec.Pos.Line, err)
			}
			placed.rules[i] = &own
		}
	}
	return &placed, nil
}

// hasNewReason reports whether a verdict has a reason that the call was not held for.
func hasNewReason(verdict Verdict, held *call.Call) bool {
	shown := call.ReasonCodes(held.Reasons)
	return slices.ContainsFunc(verdict.Reasons, func(r call.Reason) bool { return !slices.Contains(shown, r.Code) })
}

// hookSummaries are the summaries of the tools that are often held, where the config gives none.
var hookSummaries = map[string]request.Template{
	hook.ShellTool:      fixedSummary("Run {{body.command}}"),
	hook.PowerShellTool: fixedSummary("Run {{body.command}}"),
	"Skill":             fixedSummary("Use the skill {{body.skill}}"),
	hook.ReadTool:       fixedSummary("Read {{body.paths.#}}"),
	hook.WriteTool:      fixedSummary("Change {{body.paths.#}}"),
	hook.FetchTool:      fixedSummary("Fetch {{body.urls.#}}"),
}

func fixedSummary(text string) request.Template {
	summary, err := request.ParseSummary(text)
	if err != nil {
		panic(err)
	}
	return summary
}

func (t *Tool) hookSummary(s *request.Scope) string {
	name := s.Input.Request.Hook.Name
	if summary, known := hookSummaries[name]; known {
		return summary.Summary(s, t.Redact)
	}
	return shorten(name)
}
