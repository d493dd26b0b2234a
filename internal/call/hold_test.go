package call

import (
	"errors"
	"testing"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/request"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func setting() (*config.Config, *Call) {
	cfg := &config.Config{
		Agents:    map[string]*config.Agent{"bot": {Name: "bot", Tenant: "acme"}},
		Reviewers: map[string]*config.Reviewer{},
	}
	for _, name := range []string{"alice", "bob", "carol"} {
		cfg.Reviewers[name] = &config.Reviewer{Name: name, Rights: config.Rights{Roles: []string{"finance"}}}
	}
	terms := config.Approval{Quorum: 2, Roles: []string{"finance"}, Expires: time.Hour, Run: config.OnRetry}
	return cfg, &Call{State: Held, Caller: request.Caller{Agent: "bot", Tenant: "acme"}, Hold: approvals.NewHold(approvals.Terms{Approval: terms}, request.Digest{}, "", now)}
}

func approve(cfg *config.Config, c *Call, name string) (err error) {
	c.State, _, err = c.Approve(cfg, c.Fingerprint.String(), approvals.Vote{Reviewer: approvals.Configured(cfg.Reviewers[name]), At: now})
	return err
}

func TestAVoteCountsOnlyWhileItsReviewerIsEntitled(t *testing.T) {
	for name, change := range map[string]func(*config.Config){
		"removed":        func(cfg *config.Config) { delete(cfg.Reviewers, "alice") },
		"lost the role":  func(cfg *config.Config) { cfg.Reviewers["alice"].Roles = nil },
		"another tenant": func(cfg *config.Config) { cfg.Reviewers["alice"].Tenants = []string{"umbrella"} },
		"an auditor":     func(cfg *config.Config) { cfg.Reviewers["alice"].Auditor = true },
		"the owner":      func(cfg *config.Config) { cfg.Agents["bot"].Owner = "Alice" },
	} {
		t.Run(name, func(t *testing.T) {
			cfg, approved := setting()
			_, held := setting()
			if err := errors.Join(approve(cfg, approved, "alice"), approve(cfg, approved, "bob"), approve(cfg, held, "alice")); err != nil || !approved.ApprovalStillValid(cfg, request.Digest{}) {
				t.Fatalf("before the change: %v", err)
			}
			change(cfg)
			if approved.ApprovalStillValid(cfg, request.Digest{}) {
				t.Error("the approval still stands")
			}
			if err := approve(cfg, held, "bob"); err != nil || held.State != Held {
				t.Errorf("with one good vote the call is %s (%v)", held.State, err)
			}
			if err := approve(cfg, held, "carol"); err != nil || held.State != Approved {
				t.Errorf("with two good votes the call is %s (%v)", held.State, err)
			}
		})
	}
}

func TestAnAgentThatMovedTenantLosesItsHolds(t *testing.T) {
	cfg, c := setting()
	cfg.Agents["bot"].Tenant = "umbrella"
	if c.ApprovalStillValid(cfg, request.Digest{}) {
		t.Error("the hold still stands")
	}
}
