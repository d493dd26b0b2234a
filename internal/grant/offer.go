package grant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"toolgate/approvals"
	"toolgate/config"
	"toolgate/internal/call"
	"toolgate/internal/display"
	"toolgate/internal/refusal"
	"toolgate/internal/request"
)

// MaxVary bounds the fields that one grant lets vary.
const MaxVary = 50

// Refuse is the refusal of a grant that cannot be given. The approval that came with it is not recorded either.
func Refuse(format string, args ...any) *refusal.Error {
	return refusal.New(refusal.InvalidRequest, format, args...)
}

// Complete checks a reviewer's offer for a call. A For or Calls of 0 becomes the most that the bounds allow.
func Complete(asked approvals.Offer, bounds config.Grants, rec *call.Call) (approvals.Offer, error) {
	offer := approvals.Offer{For: cmp.Or(asked.For, bounds.For), Calls: cmp.Or(asked.Calls, bounds.Calls), Session: asked.Session}
	switch {
	case offer.For < 0 || offer.For > bounds.For:
		return offer, Refuse("The config lets a grant for this call last at most %s, not %s.", display.Duration(bounds.For), display.Duration(offer.For))
	case offer.Calls < 0 || offer.Calls > bounds.Calls:
		return offer, Refuse("The config lets a grant for this call cover at most %d calls, not %d.", bounds.Calls, offer.Calls)
	case offer.Session && rec.Attribution.Session == "":
		return offer, Refuse("The agent named no session for this call, so a grant cannot be kept to one.")
	case len(asked.Vary) > MaxVary:
		return offer, Refuse("A grant lets at most %d fields vary, not %d.", MaxVary, len(asked.Vary))
	}
	for _, text := range asked.Vary {
		offer.Vary = append(offer.Vary, strings.TrimSpace(text))
	}
	slices.Sort(offer.Vary)
	offer.Vary = slices.Compact(offer.Vary)
	_, err := ParseVary(offer.Vary)
	return offer, err
}

// ParseVary reads the fields that an offer or a grant lets vary.
func ParseVary(texts []string) ([]request.Field, error) {
	roots := []request.Root{request.RootBody, request.RootQuery, request.RootPath, request.RootHeader}
	fields := make([]request.Field, len(texts))
	for i, text := range texts {
		f, err := request.ParseField(text)
		if err != nil || f.Many() || !slices.Contains(roots, f.Root()) {
			return nil, Refuse("%.100q cannot vary. Name one field of the body, query, path or headers, such as body.content, with no # or *.", text)
		}
		fields[i] = f
	}
	return fields, nil
}

// Agreed returns the narrowest of the terms that a hold's approvers have offered, and who they are.
// It reports false unless those who have made an offer are a whole quorum by themselves.
func Agreed(hold *approvals.Hold, cfg *config.Config, caller request.Caller) (agreed approvals.Offer, givers []approvals.Reviewer, ok bool) {
	offering := *hold
	offering.Approvals = slices.DeleteFunc(slices.Clone(hold.Approvals), func(v approvals.Vote) bool { return v.Offer == nil })
	for i, vote := range offering.Approvals {
		if givers = append(givers, vote.Reviewer); i == 0 {
			agreed = *vote.Offer
		} else {
			agreed = narrowest(agreed, *vote.Offer)
		}
	}
	return agreed, givers, len(givers) > 0 && offering.HasQuorum(cfg, caller)
}

func narrowest(a, b approvals.Offer) approvals.Offer {
	vary := slices.Concat(allowedBy(b.Vary, a.Vary), allowedBy(a.Vary, b.Vary))
	slices.Sort(vary)
	return approvals.Offer{For: min(a.For, b.For), Calls: min(a.Calls, b.Calls), Session: a.Session || b.Session, Vary: slices.Compact(vary)}
}

// allowedBy returns those of some fields that are, or lie inside, one of the others.
func allowedBy(others, some []string) (allowed []string) {
	outer, _ := ParseVary(others) // Complete has read both lists
	inner, _ := ParseVary(some)
	for _, f := range inner {
		if slices.ContainsFunc(outer, f.Within) {
			allowed = append(allowed, f.String())
		}
	}
	return allowed
}

// New makes the grant for an approved call, without its ID, grounds, sentence and policy.
func New(rec *call.Call, agreed approvals.Offer, givers []approvals.Reviewer, now time.Time) *Grant {
	g := &Grant{
		Cover: Cover{Vary: agreed.Vary, Calls: agreed.Calls, GivenAt: now, ExpiresAt: now.Add(agreed.For), Givers: givers},
		Call:  rec.ID, Risk: rec.Risk, Caller: rec.Caller, Upstream: rec.Upstream, Tool: rec.Tool,
	}
	if agreed.Session {
		g.Session = rec.Attribution.Session
	}
	return g
}
