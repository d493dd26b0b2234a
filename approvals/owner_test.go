package approvals

import (
	"testing"
	"time"

	"toolgate/config"
	"toolgate/internal/request"
)

var (
	bot     = request.Caller{Agent: "bot"}
	owner   = config.Approval{By: config.ByOwner, Quorum: 1}
	anyone  = config.Approval{Quorum: 1}
	finance = config.Approval{Quorum: 1, Roles: []string{"finance"}}
)

// office has the agent bot, whose owner is kim. Kim and alice have the role finance, and bob has none.
func office() *config.Config {
	rights := config.Rights{Roles: finance.Roles}
	return &config.Config{
		Agents:    map[string]*config.Agent{"bot": {Name: "bot", Owner: "kim"}},
		Reviewers: map[string]*config.Reviewer{"kim": {Name: "kim", Rights: rights}, "alice": {Name: "alice", Rights: rights}, "bob": {Name: "bob"}},
	}
}

func holdOn(all ...config.Approval) *Hold {
	var terms Terms
	for _, each := range all {
		terms = terms.And(each)
	}
	return NewHold(terms, request.Digest{}, "", time.Time{})
}

func (h *Hold) votes(cfg *config.Config, names ...string) *Hold {
	for _, name := range names {
		h.Approvals = append(h.Approvals, Vote{Reviewer: Configured(cfg.Reviewers[name]), At: time.Now()})
	}
	return h
}

func TestWhoseApprovalCountsWhereTheOwnerIsNeeded(t *testing.T) {
	const ofOwner, ofFinance = "the approval of the agent's owner", "1 approval with the role finance"
	cfg := office()
	for i, c := range []struct {
		hold *Hold
		left string
	}{
		{holdOn(owner).votes(cfg, "kim"), ""},
		{holdOn(owner).votes(cfg, "alice", "bob"), ofOwner},
		{holdOn(owner, owner).votes(cfg, "kim"), ""},
		{holdOn(finance, owner), ofOwner + ", and " + ofFinance},
		{holdOn(owner, finance).votes(cfg, "kim"), ofFinance},
		{holdOn(owner, finance).votes(cfg, "kim", "bob"), ofFinance},
		{holdOn(owner, finance).votes(cfg, "alice"), ofOwner},
		{holdOn(finance, owner).votes(cfg, "alice", "kim"), ""},
		{holdOn(anyone, owner, finance).votes(cfg, "kim", "alice"), ""},
		{holdOn(anyone, owner).votes(cfg, "kim"), "1 approval"},
		{holdOn(anyone).votes(cfg, "kim"), "1 approval"},
		{holdOn(), ""},
	} {
		if left := c.hold.StillNeeded(cfg, bot).String(); left != c.left {
			t.Errorf("case %d still needs %q, want %q", i, left, c.left)
		}
	}
}

func TestOthersMayDecideButNotConfirm(t *testing.T) {
	cfg := office()
	bob := Configured(cfg.Reviewers["bob"])
	for want, hold := range map[string]*Hold{
		"Only the agent's owner, kim, can approve this call. You can reject it.":                                     holdOn(owner),
		"Only the agent's owner, kim, and reviewers with the role finance can approve this call. You can reject it.": holdOn(finance, owner),
	} {
		if err := bob.MayApprove(cfg, bot, hold); err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
		if err := bob.MayDecide(bot, hold); err != nil {
			t.Error(err)
		}
	}
	if lacking := holdOn(finance, owner).Terms().Needs().OfReviewers().RolesLacking(bob); lacking != "finance" {
		t.Errorf("without the owner's need, bob lacks %q", lacking)
	}
}

func TestWhoCountsAsTheOwner(t *testing.T) {
	for name, want := range map[string]bool{"kim": true, "Kim": true, "\u212aim": false, "kim2": false} {
		if err := (Reviewer{Name: name, Origin: FromOIDC}).MayApprove(office(), bot, holdOn(owner)); (err == nil) != want {
			t.Errorf("%q: %v", name, err)
		}
	}
	hold := holdOn(owner, finance)
	hold.Approvals = []Vote{{Reviewer: Operator()}}
	if !hold.HasQuorum(&config.Config{}, request.Caller{}) {
		t.Error("the sign-in link does not stand for everybody")
	}
}

func TestAnOwnersVoteGoesWithTheirRight(t *testing.T) {
	for name, change := range map[string]func(*config.Config){
		"another owner":  func(cfg *config.Config) { cfg.Agents["bot"].Owner = "alice" },
		"no owner":       func(cfg *config.Config) { cfg.Agents["bot"].Owner = "" },
		"an auditor":     func(cfg *config.Config) { cfg.Reviewers["kim"].Auditor = true },
		"another tenant": func(cfg *config.Config) { cfg.Reviewers["kim"].Tenants = []string{"umbrella"} },
	} {
		cfg := office()
		hold := holdOn(owner).votes(cfg, "kim")
		if change(cfg); hold.HasQuorum(cfg, bot) {
			t.Errorf("%s: the vote still counts", name)
		}
	}
}

func TestTheOwnerIsPartOfTheTerms(t *testing.T) {
	spelt := config.Approval{By: config.ByReviewers, Quorum: 1}
	if holdOn(owner).SameTerms(holdOn(anyone).Terms()) || holdOn(anyone).SameTerms(holdOn(anyone, owner).Terms()) {
		t.Error("the owner makes no difference")
	}
	if !holdOn(owner, finance).SameTerms(holdOn(finance, owner).Terms()) || !holdOn(anyone).SameTerms(Terms{Approval: spelt}) {
		t.Error("the same terms differ")
	}
}

func TestTheQuorumIsNotMetBeforeTheOwnerHasApproved(t *testing.T) {
	cfg := office()
	hold := holdOn(owner, anyone).votes(cfg, "alice", "bob")
	if at := hold.QuorumAt(); !at.IsZero() {
		t.Errorf("met at %v", at)
	}
	last := hold.votes(cfg, "kim").Approvals[2].At
	if hold.ScheduleRun(last); !hold.QuorumAt().Equal(last) {
		t.Errorf("met at %v, want %v", hold.QuorumAt(), last)
	}
}
